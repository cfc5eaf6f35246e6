package client

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"tony/internal/api"
)

// seam joins the feeds of a job's masters, by keeping how far each log has been shown.
type seam map[logID]int64

type logID struct {
	container string
	stream    api.Stream
}

// join drops the output that was shown already, and adds a note wherever some is missing.
func (s seam) join(items []api.FeedItem) (fresh []api.FeedItem) {
	for _, item := range items {
		id := logID{item.Container, item.Stream}
		switch seen := s[id] - item.Offset; {
		case item.Container == "":
		case item.Note != "":
			s[id] = max(s[id], item.Offset)
		case seen >= int64(len(item.Data)):
			continue
		case seen < 0:
			fresh = append(fresh, api.FeedItem{Note: fmt.Sprintf("skipping %s of %s's output; tony logs has all of it", humanize.IBytes(uint64(-seen)), item.Task)})
			fallthrough
		default:
			s[id], item.Data = item.Offset+int64(len(item.Data)), item.Data[max(0, seen):]
		}
		fresh = append(fresh, item)
	}
	return fresh
}
