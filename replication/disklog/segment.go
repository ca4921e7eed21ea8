package disklog

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/shoal/shoal/replication/folder"
)

// A segment is a run of records, followed by zeros or by whatever the file held
// in an earlier life. A record is a header and some bytes of the log:
//
//	tag     8  the segment's own, which tells its records from stale ones
//	crc     4  CRC-32C of all that follows in the record
//	length  4
//	offset  8  of the record's first byte in the log
//	synced  8  how much of the log was durable when it was written
const (
	headerBytes     = 32
	maxPayloadBytes = 1 << 20

	segmentFormat = "%06d-%09d-%015d-%016x.log"
)

// segment is a file's name, which holds all that is known of it.
type segment struct {
	generation, sequence uint64
	start                int64
	// tag is random, but for a first byte that is the format's version.
	tag uint64
}

func newSegment(generation, sequence uint64, start int64) segment {
	tag := [8]byte{formatVersion}
	rand.Read(tag[1:])
	return segment{generation, sequence, start, binary.BigEndian.Uint64(tag[:])}
}

func (s segment) name() string {
	return fmt.Sprintf(segmentFormat, s.generation, s.sequence, s.start, s.tag)
}

func parseSegment(name string) (segment, bool) {
	var s segment
	_, err := fmt.Sscanf(name, "%d-%d-%d-%x.log", &s.generation, &s.sequence, &s.start, &s.tag)
	return s, err == nil && s.name() == name
}

// listSegments returns one generation's segments in the order of their making.
func listSegments(dir folder.Folder, generation uint64) ([]segment, error) {
	names, err := dir.List()
	var segments []segment
	for _, name := range names {
		if s, ok := parseSegment(name); ok && s.generation == generation {
			segments = append(segments, s)
		}
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.sequence, b.sequence) })
	return segments, err
}

// holding returns the index of the segment that holds offset, or -1.
func holding(segments []segment, offset int64) int {
	i := len(segments) - 1
	for i >= 0 && segments[i].start > offset {
		i--
	}
	return i
}

// voidFrom returns the offset from which later segments replace an earlier one.
func voidFrom(later []segment) int64 {
	limit := int64(math.MaxInt64)
	for _, s := range later {
		limit = min(limit, s.start)
	}
	return limit
}

type record struct {
	offset, synced int64
	payload        []byte
}

func (s segment) appendRecord(b []byte, r record) []byte {
	start := len(b)
	b = binary.BigEndian.AppendUint64(b, s.tag)
	b = binary.BigEndian.AppendUint64(b, uint64(len(r.payload)))
	b = binary.BigEndian.AppendUint64(b, uint64(r.offset))
	b = binary.BigEndian.AppendUint64(b, uint64(r.synced))
	b = append(b, r.payload...)
	binary.BigEndian.PutUint32(b[start+8:], crc32.Checksum(b[start+12:], castagnoli))
	return b
}

var (
	errNoRecord  = errors.New("a record is missing")
	errBadRecord = errors.New("a record is incomplete or fails its checksum")
)

// scanner reads a segment's records in order.
type scanner struct {
	file folder.File
	in   *bufio.Reader
	tag  []byte
	// position is where in the file the next record should be.
	position int64
}

func openScanner(dir folder.Folder, s segment) (*scanner, error) {
	f, err := dir.Open(s.name())
	if err != nil {
		return nil, err
	}
	content, err := folder.Reader(f)
	if err != nil {
		f.Close()
		return nil, err
	}
	in := bufio.NewReaderSize(content, headerBytes+int(min(content.Size(), maxPayloadBytes)))
	return &scanner{file: f, in: in, tag: binary.BigEndian.AppendUint64(nil, s.tag)}, nil
}

// peek returns the record at position, valid until the next read.
func (s *scanner) peek() (record, error) {
	header, err := s.in.Peek(headerBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return record{}, err
	}
	if !bytes.HasPrefix(header, s.tag) {
		if err == nil && s.nearlyTagged(header) {
			return record{}, errBadRecord
		}
		return record{}, errNoRecord
	}
	if err != nil || int64(binary.BigEndian.Uint32(header[12:])) > int64(s.in.Size()-headerBytes) {
		return record{}, errBadRecord
	}
	b, err := s.in.Peek(headerBytes + int(binary.BigEndian.Uint32(header[12:])))
	if err != nil && !errors.Is(err, io.EOF) {
		return record{}, err
	}
	if err != nil || binary.BigEndian.Uint32(b[8:]) != crc32.Checksum(b[12:], castagnoli) {
		return record{}, errBadRecord
	}
	return record{
		offset:  int64(binary.BigEndian.Uint64(b[16:])),
		synced:  int64(binary.BigEndian.Uint64(b[24:])),
		payload: b[headerBytes:],
	}, nil
}

// nearlyTagged tells a damaged tag from a stale record, whose tag is all other.
func (s *scanner) nearlyTagged(header []byte) bool {
	same := 0
	for i, b := range s.tag {
		if b != 0 && header[i] == b {
			same++
		}
	}
	return same > len(s.tag)/2
}

func (s *scanner) skip(n int) {
	n, _ = s.in.Discard(n) // they are buffered
	s.position += int64(n)
}

// next returns the bytes of the record at position, which must start at offset.
func (s *scanner) next(offset int64) ([]byte, error) {
	r, err := s.peek()
	if err != nil {
		return nil, err
	}
	if r.offset != offset {
		return nil, errNoRecord
	}
	s.skip(headerBytes + len(r.payload))
	return r.payload, nil
}

// search returns the next sound record anywhere in the rest of the file, or io.EOF.
func (s *scanner) search() (record, error) {
	for {
		if _, err := s.in.Peek(headerBytes); err != nil {
			return record{}, err
		}
		window, _ := s.in.Peek(s.in.Buffered())
		at := bytes.Index(window, s.tag)
		if at < 0 {
			s.skip(len(window) - len(s.tag) + 1)
			continue
		}
		s.skip(at)
		r, err := s.peek()
		s.skip(1)
		if !errors.Is(err, errBadRecord) {
			return r, err
		}
	}
}
