package table

import (
	"encoding/binary"

	"github.com/shoal/shoal/internal/arena"
)

// Words is a set of 32-bit numbers, each kept in place of a cell's reference.
// Its cells must not be moved or freed.
type Words struct{ Table }

// WordKey is the KeyFunc of Words.
func WordKey(a *arena.Arena, word arena.Ref) []byte {
	binary.NativeEndian.PutUint32(a.Scratch[:], uint32(word))
	return a.Scratch[:4]
}

// HashWord is Hash for a word.
func HashWord(word uint32) uint64 {
	var key [4]byte
	binary.NativeEndian.PutUint32(key[:], word)
	return Hash(key[:])
}

func (w *Words) find(a *arena.Arena, word uint32) (Cell, uint64) {
	var key [4]byte
	binary.NativeEndian.PutUint32(key[:], word)
	hash := Hash(key[:])
	return w.Find(a, hash, key[:], WordKey), hash
}

// Has reports whether the set has a word.
func (w *Words) Has(a *arena.Arena, word uint32) bool {
	cell, _ := w.find(a, word)
	return cell.Found()
}

// Add reports whether the word is new.
func (w *Words) Add(a *arena.Arena, word uint32) bool {
	cell, hash := w.find(a, word)
	if !cell.Found() {
		w.Insert(a, hash, arena.Ref(word), WordKey)
	}
	return !cell.Found()
}

// Remove reports whether the word was there.
func (w *Words) Remove(a *arena.Arena, word uint32) bool {
	cell, hash := w.find(a, word)
	if cell.Found() {
		w.Delete(a, hash, cell, WordKey)
	}
	return cell.Found()
}
