package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"tony/client"
	"tony/history"
)

func started(s client.Status) string { return s.Started.Local().Format(time.DateTime) }

func duration(s client.Status) string {
	end := s.Finished
	if end.IsZero() {
		end = time.Now()
	}
	return max(0, end.Sub(s.Started)).Round(time.Second).String()
}

func countCell(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func figureCell(f history.Figure, format string, values ...any) string {
	if !f.Measured() {
		return ""
	}
	return fmt.Sprintf(format, values...)
}

// byteCount uses the units in which memory is asked for.
func byteCount(bytes float64) string {
	if bytes >= 1000<<20 {
		return fmt.Sprintf("%.1fg", bytes/(1<<30))
	}
	return fmt.Sprintf("%.0fm", math.Ceil(bytes/(1<<20)))
}

func hoursCell(hours float64) string {
	switch {
	case hours == 0:
		return ""
	case hours < 0.01:
		return "<0.01"
	}
	return fmt.Sprintf("%.2f", hours)
}

func oneLine(text string) string {
	const most = 100
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if letters := []rune(line); len(letters) > most {
		return string(letters[:most-3]) + "..."
	}
	return line
}
