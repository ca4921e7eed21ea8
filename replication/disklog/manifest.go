// Package disklog keeps the log on disk: a snapshot, the segments that continue
// it, and a manifest that names them.
//
// Invariants:
//   - The manifest changes atomically, and only to name files that are durable.
//   - A segment is never written again after a restart or a rewind. The next
//     one says where it starts, and that voids whatever earlier ones hold from
//     there on. So nothing is ever truncated.
//   - Reading changes no file.
//
// It starts no goroutines and does not know what the log's bytes mean.
package disklog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
)

const (
	formatVersion    = 1
	manifestName     = "manifest"
	manifestHeading  = "shoal-log %d crc %08x\n"
	maxManifestBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Mark is a place in the log between two entries.
type Mark struct {
	Offset int64 `json:"offset"`
	// DB is the database that the stream is in.
	DB int `json:"db"`
}

// Manifest is the durable state beside the log.
type Manifest struct {
	// Generation numbers an unbroken run of segments, or is 0 if there is no log.
	Generation uint64 `json:"generation"`
	// Snapshot numbers the file that holds the data as of Mark.
	Snapshot uint64          `json:"snapshot"`
	Mark     Mark            `json:"mark"`
	Lineage  lineage.Lineage `json:"lineage"`

	// Logging is set if every change was going to the log.
	Logging bool `json:"logging"`
	// BootID is the operating system's when the log was last opened.
	BootID string `json:"boot_id"`
	// Closed is set by a clean shutdown, when the log ended at ClosedAt.
	Closed   bool  `json:"closed"`
	ClosedAt int64 `json:"closed_at"`
	// Short marks a log that may lack what it acknowledged.
	Short bool `json:"short"`
	// Dumps identifies the dump files that are known to be no newer than the log.
	Dumps []string `json:"dumps,omitempty"`
	// RedisFormat is the RDB version of the Redis that was last followed, and so the newest that it loads.
	RedisFormat int `json:"redis_format,omitempty"`
}

// Damage is a fault in a file that a crash cannot explain.
type Damage struct {
	Path string
	// Offset counts bytes in the file.
	Offset int64
	Cause  string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", d.Path, d.Offset, d.Cause)
}

func readManifest(dir folder.Folder) (Manifest, error) {
	var m Manifest
	f, err := dir.Open(manifestName)
	if err != nil {
		return m, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.NewSectionReader(f, 0, maxManifestBytes))
	if err != nil {
		return m, err
	}
	heading, body, _ := bytes.Cut(content, []byte("\n"))
	var version int
	var sum uint32
	_, err = fmt.Sscanf(string(heading)+"\n", manifestHeading, &version, &sum)
	switch {
	case err != nil:
		err = errors.New("it has no heading")
	case version != formatVersion:
		return m, fmt.Errorf("%s has format version %d, and this release reads only %d", dir.Path(manifestName), version, formatVersion)
	case sum != crc32.Checksum(body, castagnoli):
		err = errors.New("the checksum does not match")
	default:
		err = json.Unmarshal(body, &m)
	}
	if err != nil {
		return m, &Damage{Path: dir.Path(manifestName), Cause: err.Error()}
	}
	return m, nil
}

func writeManifest(dir folder.Folder, m Manifest) error {
	body, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		return err
	}
	body = append(body, '\n')
	draft, err := folder.NewDraft(dir)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := fmt.Fprintf(draft, manifestHeading+"%s", formatVersion, crc32.Checksum(body, castagnoli), body); err != nil {
		return err
	}
	return draft.Publish(manifestName)
}
