package localstore

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
)

// The parts of bbolt's file format, version 2, that verifyPages reads.
const (
	headerLen  = 16 // of a page: id, kind, count, overflow
	elementLen = 16
	bucketLen  = 16 // root page, sequence
	metaLen    = 56 // before its checksum

	branchPage, leafPage, metaPage, freelistPage = 0x01, 0x02, 0x04, 0x10
	bucketElement                                = 0x01
	longFreelist                                 = 0xffff

	maxDepth = 32
)

var order = binary.NativeEndian

// verifyHeader checks the file's length and both of its meta pages, and returns
// the newer. Given a bad one, bbolt would silently go back by one write.
func verifyHeader(file *os.File, pageSize int, size int64) (newest []byte, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if pageSize < 1024 || size < 4*int64(pageSize) || size > info.Size() {
		return nil, damage(fmt.Sprintf("it is cut short at %d of %d bytes", info.Size(), size))
	}
	for id := range uint64(2) {
		page := make([]byte, headerLen+metaLen+8)
		if _, err := file.ReadAt(page, int64(id)*int64(pageSize)); err != nil {
			return nil, err
		}
		meta, sum := page[headerLen:], fnv.New64a()
		sum.Write(meta[:metaLen])
		if order.Uint64(page) != id || kind(page) != metaPage || sum.Sum64() != order.Uint64(meta[metaLen:]) {
			return nil, damage("its header is not valid")
		}
		if newest == nil || order.Uint64(meta[48:]) > order.Uint64(newest[48:]) {
			newest = meta
		}
	}
	return newest, nil
}

// verifyPages checks the structure of the first size bytes of the file, which
// bbolt takes on trust. Its own Tx.Check cannot stand in: one flipped bit in a
// page's length makes that use up all memory, and a page that points to itself
// overflows the stack. A process can recover from neither.
func verifyPages(file *os.File, meta []byte, pageSize int, size int64) error {
	p := pages{data: make([]byte, size), size: uint64(pageSize), used: make([]bool, size/int64(pageSize))}
	if _, err := file.ReadAt(p.data, 0); err != nil {
		return err
	}
	root, freelist := order.Uint64(meta[16:]), order.Uint64(meta[32:])
	metaPagesFit := len(p.take(0)) == pageSize && len(p.take(1)) == pageSize
	_, treeFits := p.tree(p.take(root), 0)
	if !metaPagesFit || !treeFits || !p.freelist(p.take(freelist)) || slices.Contains(p.used, false) {
		return damage("its pages are inconsistent")
	}
	return nil
}

// pages tracks a walk in which every page must turn up exactly once.
type pages struct {
	data []byte
	size uint64
	used []bool
}

func kind(page []byte) uint16  { return order.Uint16(page[8:]) }
func count(page []byte) uint64 { return uint64(order.Uint16(page[10:])) }
func u32(b []byte) uint64      { return uint64(order.Uint32(b)) }

func (p *pages) mark(id uint64) bool {
	if id >= uint64(len(p.used)) || p.used[id] {
		return false
	}
	p.used[id] = true
	return true
}

// take returns a page with its overflow, or nil.
func (p *pages) take(id uint64) []byte {
	if !p.mark(id) {
		return nil
	}
	page := p.data[id*p.size:]
	overflow := u32(page[12:])
	for i := range overflow {
		if !p.mark(id + 1 + i) {
			return nil
		}
	}
	if order.Uint64(page) != id {
		return nil
	}
	return page[:(1+overflow)*p.size]
}

// tree checks a page and all below it, and returns its first key.
func (p *pages) tree(page []byte, depth int) (first []byte, ok bool) {
	if len(page) < headerLen || depth > maxDepth || headerLen+count(page)*elementLen > uint64(len(page)) {
		return nil, false
	}
	leaf := kind(page) == leafPage
	if !leaf && (kind(page) != branchPage || count(page) == 0) {
		return nil, false
	}
	var previous []byte
	for i := range count(page) {
		element := page[headerLen+i*elementLen:]
		at, keyLen, valueLen := u32(element), u32(element[4:]), uint64(0)
		if leaf {
			at, keyLen, valueLen = u32(element[4:]), u32(element[8:]), u32(element[12:])
		}
		if at+keyLen+valueLen > uint64(len(element)) {
			return nil, false
		}
		key, value := element[at:][:keyLen], element[at+keyLen:][:valueLen]
		if bytes.Compare(previous, key) >= 0 {
			return nil, false
		}
		if previous = key; i == 0 {
			first = key
		}
		switch {
		case !leaf:
			below, ok := p.tree(p.take(order.Uint64(element[8:])), depth+1)
			if !ok || !bytes.Equal(below, key) {
				return nil, false
			}
		case u32(element) == 0:
		case u32(element) != bucketElement || !p.bucket(value, depth+1):
			return nil, false
		}
	}
	return first, true
}

func (p *pages) bucket(value []byte, depth int) bool {
	if len(value) < bucketLen {
		return false
	}
	page := value[bucketLen:] // a small bucket lies inside its parent
	if root := order.Uint64(value); root != 0 {
		page = p.take(root)
	}
	_, ok := p.tree(page, depth)
	return ok
}

func (p *pages) freelist(page []byte) bool {
	if page == nil || kind(page) != freelistPage {
		return false
	}
	ids, n := page[headerLen:], count(page)
	if n == longFreelist {
		ids, n = ids[8:], order.Uint64(ids)
	}
	if n > uint64(len(ids)/8) {
		return false
	}
	for i := range n {
		if !p.mark(order.Uint64(ids[8*i:])) {
			return false
		}
	}
	return true
}
