package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
)

// planned is one fault. Its own seed picks its victim and its moment, whatever came before it.
type planned struct {
	kind
	seed uint64
}

// draw has every kind that matches only, if count allows, and then more by weight.
func draw(seed uint64, count int, only string) ([]planned, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("ONLY: %w", err)
	}
	var once, rest []kind
	for _, k := range kinds {
		if pattern.MatchString(k.name) {
			once, rest = append(once, k), append(rest, slices.Repeat([]kind{k}, k.weight-1)...)
		}
	}
	if len(once) == 0 || count < 1 {
		return nil, errors.New("that leaves no fault; FAULTS must be positive, and ONLY must match a kind in e2e/chaos/faults.go")
	}
	random := rand.New(rand.NewPCG(seed, 0))
	shuffled := func(deck []kind) []kind {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		return deck
	}
	var deck []kind
	for len(deck) < count {
		deck = slices.Concat(deck, shuffled(once), shuffled(rest))
	}
	var plan []planned
	for _, k := range shuffled(deck[:count]) {
		plan = append(plan, planned{k, random.Uint64()})
	}
	return plan, nil
}
