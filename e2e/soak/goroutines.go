package main

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
)

// dead is the runtime's status of a goroutine that has ended, and is kept for reuse.
const dead = 6

// goroutineTable finds the runtime's list in a process's memory, as a debugger does, so that tony needs no switch for it.
type goroutineTable struct {
	address, statusOffset int64
}

func findGoroutineTable(path string) (goroutineTable, error) {
	program, err := elf.Open(path)
	if err != nil {
		return goroutineTable{}, err
	}
	defer program.Close()
	symbols, _ := program.Symbols()
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.allgs" })
	if types, err := program.DWARF(); err == nil && i >= 0 {
		for _, field := range fieldsOf(types, "runtime.g") {
			if field.Name == "atomicstatus" {
				return goroutineTable{int64(symbols[i].Value), field.ByteOffset}, nil
			}
		}
	}
	return goroutineTable{}, fmt.Errorf("%s does not describe its goroutines; build it without -s and -w", path)
}

func fieldsOf(types *dwarf.Data, name string) []*dwarf.StructField {
	for entries := types.Reader(); ; {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			return nil
		}
		if entry.Tag == dwarf.TagStructType && entry.Val(dwarf.AttrName) == name {
			if t, err := types.Type(entry.Offset); err == nil {
				return t.(*dwarf.StructType).Field
			}
		}
	}
}

// count gives zero for a process that it may not read.
func (t goroutineTable) count(pid int) (alive int) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return 0
	}
	defer memory.Close()
	word := func(address int64) int64 {
		var bytes [8]byte
		_, _ = memory.ReadAt(bytes[:], address)
		return int64(binary.LittleEndian.Uint64(bytes[:]))
	}
	list := word(t.address)
	for i := range word(t.address + 8) {
		if uint32(word(word(list+8*i)+t.statusOffset)) != dead {
			alive++
		}
	}
	return alive
}
