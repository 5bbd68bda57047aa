package firn

import "fmt"

// Shard spreads IDs evenly over the shards 0 to n-1, in any layout. id % n does
// not: its low bits may be a worker, or a sequence that is mostly small.
//
// The result will never change, so it can be stored and computed elsewhere. It
// is the first output of SplitMix64 seeded with the ID, unsigned, modulo n.
// Another n moves most IDs, so choose many shards and map them to servers.
func (id ID) Shard(n int) (int, error) {
	if n < 1 {
		return 0, fmt.Errorf("there must be at least 1 shard, not %d", n)
	}
	z := uint64(id) + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int((z ^ z>>31) % uint64(n)), nil
}
