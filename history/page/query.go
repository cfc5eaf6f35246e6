package page

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	maxQueryText = 200
	maxPage      = 1_000_000
	maxDays      = 36_500
	day          = 24 * time.Hour
)

// Query is what the forms of the list and of the usage page ask for. A zero field selects everything.
type Query struct {
	// Text is to be found in a job's id, name or user.
	Text               string
	State, User, Queue string
	// Days reaches back from now.
	Days int
	// Page counts from 1.
	Page int
}

// ParseQuery reads the parameters q, state, user, queue, days and page.
func ParseQuery(values url.Values) (q Query, err error) {
	for name, field := range map[string]*string{"q": &q.Text, "state": &q.State, "user": &q.User, "queue": &q.Queue} {
		if *field = strings.TrimSpace(values.Get(name)); len(*field) > maxQueryText {
			return Query{}, fmt.Errorf("%s has more than %d bytes; shorten it", name, maxQueryText)
		}
	}
	q.State = strings.ToUpper(q.State)
	if q.Days, err = wholeNumber(values, "days", 0, maxDays); err != nil {
		return Query{}, err
	}
	q.Page, err = wholeNumber(values, "page", 1, maxPage)
	return q, err
}

// Since is when the period begins, or zero if it has no beginning.
func (q Query) Since(now time.Time) time.Time {
	if q.Days == 0 {
		return time.Time{}
	}
	return now.Add(-time.Duration(q.Days) * day)
}

// wholeNumber gives least for a parameter that is missing.
func wholeNumber(values url.Values, name string, least, most int) (int, error) {
	text := values.Get(name)
	if text == "" {
		return least, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return least, fmt.Errorf("%s is %.40q; give a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}
