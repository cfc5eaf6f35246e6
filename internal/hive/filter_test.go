package hive

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var testKeys = []Column{{Name: "ds", Type: "string"}, {Name: "h", Type: "bigint"}, {Name: "day", Type: "date"}, {Name: "code", Type: "char(3)"}}

func TestFiltersAsUsersTypeThem(t *testing.T) {
	values := []string{"2026-01-05", "9007199254740993", "2026-01-05", "de "}
	for filter, want := range map[string]truth{
		"WHERE ds='2026-01-05';":                yes,
		"ds=2026-01-05":                         yes,
		"\tDs\u00a0>=\r\n\"2026-01\"":           yes,
		"ds in('a','2026-01-05')and not(h<0)":   yes,
		"day = '2026-1-5' and day < 2026-01-10": yes,
		"day < timestamp '2026-01-05 00:00:01'": yes,
		"h = 9007199254740992":                  no,
		"h > -.5":                               yes,
		"code = 'de'":                           yes,
		"ds like '2026.01.05'":                  no,
		"ds = 'x'' or ''1''=''1'":               no,
		"ds > 5":                                unknown,
		"not ds > 5 or h = 0":                   unknown,
		"ds > 5 and h = 0":                      no,
	} {
		selects, err := parseFilter(filter, testKeys)
		if err != nil {
			t.Errorf("%s: %v", filter, err)
		} else if got := selects(values); got != want {
			t.Errorf("%s: got %d, want %d", filter, got, want)
		}
	}
}

func TestNullIsNoText(t *testing.T) {
	for filter, want := range map[string]truth{"ds > '2026'": unknown, "ds != 'a'": unknown, "ds like '%'": unknown, "ds is null": yes, "ds is not null": no,
		"ds in ('a', '" + Null + "')": yes, "ds != '" + Null + "'": no} {
		if selects, err := parseFilter(filter, testKeys); err != nil || selects([]string{Null}) != want {
			t.Errorf("%s: want %d, and got the error %v", filter, want, err)
		}
	}
}

func TestBadFiltersSayWhatIsWrong(t *testing.T) {
	for filter, want := range map[string]string{
		"ds = US":                  `as in "ds = 'US'"`,
		"ds = ‘a’":                 "typographic quote",
		"ds = 'a":                  "a ' is never closed",
		"ds=1/h=2":                 "joined by AND and OR",
		"ds = 1, h = 2":            `expected AND or OR, and found ","`,
		"year(day) = 2026":         "no functions",
		"day > current_date":       "no functions",
		"ds in ()":                 "expected a number, or text in quotes",
		"(ds = 1":                  `expected ")", and found the end`,
		"ds => 1":                  `found "=>"`,
		"h = 'noon'":               "not a number",
		"day = '2026-02-30'":       "not a date",
		"day = 20260101":           "not a date",
		"ds >= 20260110-7":         "expected a number, or text in quotes",
		"ds != 5L":                 "expected a number, or text in quotes",
		`ds = 'a\tb'`:              `the escape \t`,
		"ds = null":                "IS NULL",
		"ds between 1":             "expected AND",
		"user = 'a'":               `"user" is not a partition key`,
		"where":                    "expected a partition key",
		strings.Repeat("(", 999):   "nested more than 32 deep",
		strings.Repeat("h", 1<<20): "longer than 16 KiB",
	} {
		if _, err := parseFilter(filter, testKeys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", filter, err, want)
		}
	}
}

func TestAnyTextInQuotesStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := rapid.StringOf(rapid.SampledFrom([]rune(`ab'"\%_ ;()é=.*`)))
		text, other := draw.Draw(t, "text"), draw.Draw(t, "other")
		selects, err := parseFilter("ds = '"+strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text)+"'", testKeys)
		if err != nil || selects([]string{text}) != yes || (selects([]string{other}) == yes) != (other == text) {
			t.Fatal(err)
		}
	})
}

// drawFilter returns a filter, and the hours from 0 to 7 that it selects as bits.
func drawFilter(t *rapid.T, depth int) (string, uint8) {
	n := rapid.IntRange(0, 7).Draw(t, "n")
	kind := rapid.IntRange(0, min(6, 3+3*depth)).Draw(t, "kind")
	if kind < 4 {
		return fmt.Sprintf([]string{"h = 0%d", "%d > H", "h not in (%d, 99)", "h between -1 and '%d'"}[kind], n), []uint8{1 << n, 1<<n - 1, ^(1 << n), 2<<n - 1}[kind]
	}
	a, inA := drawFilter(t, depth-1)
	b, inB := drawFilter(t, depth-1)
	return []string{"NOT (" + a + ")", "(" + a + ") and (" + b + ")", a + " Or " + b}[kind-4], []uint8{^inA, inA & inB, inA | inB}[kind-4]
}

func TestFiltersFollowLogic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filter, want := drawFilter(t, 4)
		selects, err := parseFilter(filter, testKeys)
		for h := range 8 {
			if err != nil || selects([]string{"", fmt.Sprint(h)}) != truthOf(want>>h&1 == 1) {
				t.Fatalf("%s at %d: %v", filter, h, err)
			}
		}
	})
}

func FuzzFilter(f *testing.F) {
	f.Add(`not (ds like 'a\%_' or 5 < h) and day between date '2026-01-01' and 2026-02-01 or code is not null`, "a%b")
	f.Fuzz(func(t *testing.T, filter, value string) {
		selects, err := parseFilter(filter, testKeys)
		if err != nil {
			return
		}
		values := slices.Repeat([]string{value}, len(testKeys))
		if opposite, err := parseFilter("not ("+filter+")", testKeys); err == nil && opposite(values) != -selects(values) {
			t.Errorf("%q and its opposite agree on %q", filter, value)
		}
	})
}
