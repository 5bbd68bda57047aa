package resume

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// vmclockOffset is that of vm_generation_counter in Linux's struct vmclock_abi.
// The field stays zero where the hypervisor does not keep it.
const vmclockOffset = 104

// counters are the words that the kernel changes when the VM is restored.
type counters struct {
	vmclock  *atomic.Uint64
	sysgenid *atomic.Uint32
}

var system = sync.OnceValue(func() counters { return mapCounters("/dev/vmclock0", "/dev/sysgenid") })

// Generation returns a number that changes when this VM is restored from a
// snapshot. It never changes if neither /dev/vmclock0 nor /dev/sysgenid can be
// read. Only the first call makes system calls.
func Generation() uint64 { return system().sum() }

func mapCounters(vmclockPath, sysgenidPath string) counters {
	return counters{
		vmclock:  (*atomic.Uint64)(mapWord(vmclockPath, vmclockOffset)),
		sysgenid: (*atomic.Uint32)(mapWord(sysgenidPath, 0)),
	}
}

func (c counters) sum() uint64 {
	var sum uint64
	if c.vmclock != nil {
		sum += c.vmclock.Load()
	}
	if c.sysgenid != nil {
		sum += uint64(c.sysgenid.Load())
	}
	return sum
}

// mapWord maps the first page of a device for the life of the process, and
// returns the address at offset. It returns nil if the device cannot be mapped.
func mapWord(path string, offset int) unsafe.Pointer {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	page, err := syscall.Mmap(int(file.Fd()), 0, os.Getpagesize(), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil
	}
	return unsafe.Pointer(&page[offset])
}
