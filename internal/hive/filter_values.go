package hive

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Null is how a partition's name spells NULL.
const Null = "__HIVE_DEFAULT_PARTITION__"

// domain is what two values are compared as. Its text serves in messages.
type domain string

const (
	asText    domain = "text"
	asNumber  domain = "a number"
	asTime    domain = "a date such as '2026-01-31'"
	asBoolean domain = "true or false"
)

type literal struct {
	text   string
	domain domain
}

// orders says how a value may lie to a constant.
type orders struct{ below, equal, above bool }

func domainOfType(hiveType string) domain {
	name, _, _ := strings.Cut(strings.ToLower(hiveType), "(")
	switch name {
	case "tinyint", "smallint", "int", "integer", "bigint", "float", "double", "decimal":
		return asNumber
	case "date", "timestamp":
		return asTime
	case "boolean":
		return asBoolean
	}
	return asText
}

// readNumeral takes a bare 2026-01-31 as if the shell had not eaten its quotes. Any other subtraction is refused.
func readNumeral(text string) (literal, bool) {
	if _, ok := asNumber.read(text); ok {
		return literal{text, asNumber}, true
	}
	_, isDate := asTime.read(text)
	return literal{text, asText}, isDate
}

// scalar has only the fields of its domain set. whole tells apart the integers that a float cannot.
type scalar struct {
	text    string
	number  float64
	whole   int64
	instant time.Time
}

func (a scalar) compare(b scalar) int {
	return cmp.Or(strings.Compare(a.text, b.text), cmp.Compare(a.number, b.number), cmp.Compare(a.whole, b.whole), a.instant.Compare(b.instant))
}

func (d domain) read(text string) (scalar, bool) {
	switch d {
	case asNumber:
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return scalar{number: float64(whole), whole: whole}, true
		}
		number, err := strconv.ParseFloat(text, 64)
		return scalar{number: number, whole: int64(number)}, err == nil && strings.Trim(text, "0123456789+-.eE") == ""
	case asTime:
		for _, layout := range []string{"2006-1-2", "2006-1-2 15:04:05", "2006-1-2T15:04:05"} {
			if instant, err := time.Parse(layout, text); err == nil {
				return scalar{instant: instant}, true
			}
		}
		return scalar{}, false
	case asBoolean:
		text = strings.ToLower(text)
		return scalar{text: text}, text == "true" || text == "false"
	}
	return scalar{text: text}, true
}

// compare follows Hive: text is converted to the other side's type, so that hour = 5 finds '05',
// and a value that cannot be converted counts as NULL.
func compare(key int, column Column, accepts orders, value literal) (condition, error) {
	if value.text == Null && accepts.below == accepts.above { // the usual way to name that partition, with = or !=
		return func(values []string) truth { return truthOf((values[key] == Null) == accepts.equal) }, nil
	}
	d := domainOfType(column.Type)
	if d == asText {
		d = value.domain
	}
	constant, ok := d.read(value.text)
	if !ok {
		return nil, fmt.Errorf("%s is compared with %.40q, which is not %s", column.Name, value.text, d)
	}
	padding := ""
	if strings.HasPrefix(column.Type, "char(") {
		padding = " "
	}
	constant.text = strings.TrimRight(constant.text, padding)
	return func(values []string) truth {
		own, ok := d.read(strings.TrimRight(values[key], padding))
		if !ok || values[key] == Null {
			return unknown
		}
		order := own.compare(constant)
		return truthOf((order < 0 && accepts.below) || (order == 0 && accepts.equal) || (order > 0 && accepts.above))
	}, nil
}

func like(key int, pattern string) (condition, error) {
	translate := strings.NewReplacer(`\\%`, "%", `\\_`, "_", "%", ".*", "_", ".", `\\`, `\\`)
	expression, err := regexp.Compile(`(?s)^` + translate.Replace(regexp.QuoteMeta(pattern)) + `$`)
	if err != nil {
		return nil, fmt.Errorf("the pattern %.40q is not UTF-8", pattern)
	}
	return func(values []string) truth {
		if values[key] == Null {
			return unknown
		}
		return truthOf(expression.MatchString(values[key]))
	}, nil
}
