package framework

import (
	"reflect"
	"sync"

	"tony/conf"
)

// Memo keeps what is the same for every task of the latest gang, so that a job's start takes linear time.
// It serves one job, and is safe for concurrent use. A nil Memo keeps nothing.
type Memo struct {
	mu      sync.Mutex
	gang    Gang
	stage   conf.Stage
	horovod *horovodWorld
}

func (m *Memo) horovodWorld(job conf.Job, gang Gang, stage conf.Stage) *horovodWorld {
	if m == nil {
		return newHorovodWorld(job, gang, stage)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// A gang is never changed, so the same map has the same members.
	if m.horovod == nil || m.stage != stage || reflect.ValueOf(m.gang).UnsafePointer() != reflect.ValueOf(gang).UnsafePointer() {
		m.gang, m.stage, m.horovod = gang, stage, newHorovodWorld(job, gang, stage)
	}
	return m.horovod
}
