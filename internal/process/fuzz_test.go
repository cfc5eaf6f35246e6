//go:build linux

package process

import (
	"os"
	"testing"
)

func FuzzStat(f *testing.F) {
	const fields = "S 1 7 7 0 -1 4194560 90 0 0 0 11 12 13 14 20 0 1 0 5000 8192 3 0\n"
	f.Add("a) Z 9 (b\n", fields)
	f.Fuzz(func(t *testing.T, command, other string) {
		want := Info{PID: 7, Parent: 1, Session: 7, Resident: 3 * int64(os.Getpagesize()), Virtual: 8192, CPU: 50 * clockTick}
		if got, alive := parseStat(7, []byte("7 ("+command+") "+fields)); !alive || got != want {
			t.Errorf("the command's name makes it %+v", got)
		}
		if got, alive := parseStat(7, []byte(other)); alive != (got.PID == 7) {
			t.Errorf("it is %+v, and alive: %t", got, alive)
		}
	})
}
