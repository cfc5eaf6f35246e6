package dataset

import (
	"cmp"
	"container/heap"
	"slices"
)

// Split shares the files out among tasks, and each task's among its processes. Two tasks' bytes
// differ by at most the size of one file, and the result depends on nothing but names and sizes.
func Split(files []File, tasks, processes int) [][]File {
	shares := make([][]File, tasks)
	for i, task := range deal(sizesOf(files), tasks) {
		shares[task] = append(shares[task], files[i])
	}
	for _, share := range shares {
		assignRanks(share, processes)
	}
	return shares
}

func assignRanks(share []File, processes int) {
	for i, rank := range deal(sizesOf(share), processes) {
		share[i].LocalRank = rank
	}
}

func sizesOf(files []File) []int64 {
	sizes := make([]int64, len(files))
	for i, file := range files {
		sizes[i] = file.Size
	}
	return sizes
}

// deal gives each file, the largest first, to the hand that holds least. It returns each file's hand.
func deal(sizes []int64, count int) (handOf []int) {
	order := make([]int, len(sizes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), a-b) })
	all := make(hands, count) // in order, and so a heap
	for i := range all {
		all[i].index = i
	}
	handOf = make([]int, len(sizes))
	for _, i := range order {
		handOf[i] = all[0].index
		all[0].bytes += sizes[i]
		all[0].files++
		heap.Fix(all, 0)
	}
	return handOf
}

type hand struct {
	bytes        int64
	files, index int
}

// hands is a heap of a fixed size.
type hands []hand

func (h hands) Len() int      { return len(h) }
func (h hands) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (hands) Push(any)        { panic("the number of hands is fixed") }
func (hands) Pop() any        { panic("the number of hands is fixed") }

func (h hands) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].bytes, h[j].bytes), h[i].files-h[j].files, h[i].index-h[j].index) < 0
}
