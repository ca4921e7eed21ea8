package config

import "errors"

func checkSliceSize(word string) (string, error) {
	n, err := parseInteger(word, 256, 65536)
	if err == nil && n&(n-1) != 0 {
		err = errors.New("array-slice-size must be a power of two")
	}
	return word, err
}
