package rdb

import (
	"errors"
	"io"
)

// Survey is what a sound file holds.
type Survey struct {
	// Keys counts the keys of each database that has any.
	Keys      map[int]int64
	Libraries []string
	// Warnings tell of what a copy of its keys and libraries would lack.
	Warnings []string
	// Bytes is its length, up to the end of the checksum.
	Bytes int64
}

// Check reads a whole file, and returns what would make a Reader refuse it.
func Check(src io.Reader) (Survey, error) {
	survey := Survey{Keys: map[int]int64{}}
	r, err := NewReader(src)
	if err != nil {
		return survey, err
	}
	r.Library = func(source []byte) error {
		survey.Libraries = append(survey.Libraries, string(source))
		return nil
	}
	r.Warn = func(warning string) { survey.Warnings = append(survey.Warnings, warning) }
	r.Field = func(name, _ []byte) error {
		if string(name) == DefinitionsField {
			r.Warn("the file's indexes and other definitions are not carried over; create them again")
		}
		return nil
	}
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			survey.Bytes = r.Offset()
			return survey, nil
		}
		if err != nil {
			return survey, err
		}
		survey.Keys[entry.DB]++
	}
}
