package history

import (
	_ "embed"
	"errors"
	"io/fs"

	"tony/internal/api"
)

//go:embed usage.avsc
var usageSchema string

// Point is a task's use of resources over a stretch of time.
type Point = api.Point

// Series is one task's use of resources over the whole job, for a chart.
type Series struct {
	// Task is role:index.
	Task   string  `json:"task"`
	Points []Point `json:"points"`
}

// maxPoints is several times what a master writes in a year.
const maxPoints = 200_000

// ReadSeries returns nothing for a job that has no samples, as none of TonY's has.
func ReadSeries(dir fs.FS) (all []Series, err error) {
	position, count := map[string]int{}, 0
	_, err = readRecords(&ration{dir: dir}, usageFile, func(r record) {
		if count++; count > maxPoints {
			return
		}
		task := r.text("task")
		if _, known := position[task]; !known {
			position[task], all = len(all), append(all, Series{Task: task})
		}
		s := &all[position[task]]
		s.Points = append(s.Points, Point{
			Time: r.time("time"), CPU: r.real("cpu"), MemoryBytes: int64(r.real("memoryBytes")), GPUUtilization: r.real("gpuUtilization"), GPUMemory: r.real("gpuMemory")})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return all, err
}

// AppendSeries adds to the tasks' series. A job that ends before its first call has no such file.
func (w *Writer) AppendSeries(more []Series) (err error) {
	var records []any
	for _, s := range more {
		for _, p := range s.Points {
			records = append(records, fields{
				"task": s.Task, "time": p.Time.UnixMilli(), "cpu": p.CPU, "memoryBytes": float64(p.MemoryBytes), "gpuUtilization": p.GPUUtilization, "gpuMemory": p.GPUMemory})
		}
	}
	if len(records) == 0 {
		return nil
	}
	if w.usage == nil {
		if w.usage, err = createAvroFile(w.dir.Join(usageFile), usageSchema); err != nil {
			return err
		}
	}
	return w.usage.append(records)
}
