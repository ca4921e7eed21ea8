package rdb

import (
	"encoding/binary"
	"hash/crc64"
)

// jones is the reflected polynomial of Redis's CRC-64.
const jones = 0x95AC9329AC4BC9B5

// crcTables[k][b] is the checksum of byte b followed by k zeros. hash/crc64
// would rebuild such tables on every call for a polynomial of our choosing.
var crcTables = func() *[16]crc64.Table {
	tables := &[16]crc64.Table{*crc64.MakeTable(jones)}
	for k := 1; k < len(tables); k++ {
		for b, crc := range &tables[k-1] {
			tables[k][b] = tables[0][byte(crc)] ^ crc>>8
		}
	}
	return tables
}()

// checksumByTables extends crc over p.
func checksumByTables(crc uint64, p []byte) uint64 {
	t := crcTables
	for ; len(p) >= 16; p = p[16:] {
		x := crc ^ binary.LittleEndian.Uint64(p)
		crc = t[7][p[8]] ^ t[6][p[9]] ^ t[5][p[10]] ^ t[4][p[11]] ^
			t[3][p[12]] ^ t[2][p[13]] ^ t[1][p[14]] ^ t[0][p[15]] ^
			(t[15][byte(x)] ^ t[14][byte(x>>8)]) ^ (t[13][byte(x>>16)] ^ t[12][byte(x>>24)]) ^
			(t[11][byte(x>>32)] ^ t[10][byte(x>>40)] ^ (t[9][byte(x>>48)] ^ t[8][x>>56]))
	}
	for _, b := range p {
		crc = t[0][byte(crc)^b] ^ crc>>8
	}
	return crc
}
