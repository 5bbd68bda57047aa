//go:build !(linux && amd64)

package resume

import "time"

func wall() time.Duration { return time.Duration(time.Now().UnixNano()) }
