package config

// Inherit holds the settings for taking over Redis's append-only files.
type Inherit struct {
	DirName, FileName string
	LoadTruncated     bool
}

var inheritTable = []*param{
	declare("appenddirname", "appendonlydir", immutable, checked("file name", checkFileName, func(c *Config) *string { return &c.Inherit.DirName }),
		"Folder in `dir` where Redis kept its append-only files, which a node with no log [takes in](moving-in.md)."),
	declare("appendfilename", "appendonly.aof", immutable, checked("file name", checkFileName, func(c *Config) *string { return &c.Inherit.FileName }),
		"What the names of those files start with."),
	declare("aof-load-truncated", "no", immutable, boolean(func(c *Config) *bool { return &c.Inherit.LoadTruncated }),
		"Take them in even if their last write is unfinished."),
}
