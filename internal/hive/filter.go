package hive

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits on a filter.
const (
	maxFilterBytes = 16 << 10
	maxNesting     = 32
)

// truth is SQL's, in an order that makes AND the least and OR the greatest.
type truth int

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// condition judges a partition by its values.
type condition func(values []string) truth

func negate(c condition) condition { return func(values []string) truth { return -c(values) } }

// join is AND if no decides it, and OR if yes does.
func join(decisive truth, conditions ...condition) condition {
	return func(values []string) truth {
		result := -decisive
		for _, c := range conditions {
			if t := c(values); t == decisive {
				return t
			} else if t == unknown {
				result = unknown
			}
		}
		return result
	}
}

type filterParser struct {
	words []word
	keys  []Column
	depth int
}

// parseFilter reads a WHERE clause that compares partition keys with constants.
func parseFilter(text string, keys []Column) (condition, error) {
	if len(text) > maxFilterBytes {
		return nil, fmt.Errorf("it is longer than %d KiB, so use ranges in place of lists", maxFilterBytes>>10)
	}
	if text == "" {
		return join(no), nil
	}
	words, err := splitWords(strings.TrimRight(text, "; "))
	if err != nil {
		return nil, err
	}
	p := &filterParser{words: words, keys: keys}
	p.take("where")
	c, err := p.disjunction()
	if err == nil && p.words[0].kind != end {
		err = p.expected("AND or OR")
	}
	return c, err
}

// take moves past the next word if it is that keyword or sign.
func (p *filterParser) take(text string) bool {
	next := p.words[0]
	if (next.kind != bare && next.kind != sign) || !strings.EqualFold(next.text, text) {
		return false
	}
	p.words = p.words[1:]
	return true
}

func (p *filterParser) expected(what string) error {
	return fmt.Errorf("expected %s, and found %s", what, p.words[0])
}

func (p *filterParser) disjunction() (condition, error) { return p.series("or", yes, p.conjunction) }
func (p *filterParser) conjunction() (condition, error) { return p.series("and", no, p.factor) }

func (p *filterParser) series(separator string, decisive truth, item func() (condition, error)) (condition, error) {
	var items []condition
	for {
		c, err := item()
		if err != nil {
			return nil, err
		}
		if items = append(items, c); !p.take(separator) {
			return join(decisive, items...), nil
		}
	}
}

func (p *filterParser) closed(c condition, err error) (condition, error) {
	if err == nil && !p.take(")") {
		err = p.expected(`")"`)
	}
	return c, err
}

func (p *filterParser) factor() (condition, error) {
	defer func() { p.depth-- }()
	if p.depth++; p.depth > maxNesting {
		return nil, fmt.Errorf("it is nested more than %d deep", maxNesting)
	}
	switch {
	case p.take("not"):
		c, err := p.factor()
		return negate(c), err
	case p.take("("):
		return p.closed(p.disjunction())
	}
	if value, ok := p.literal(); ok {
		return p.reversed(value)
	}
	key, err := p.key()
	if err != nil {
		return nil, err
	}
	if p.take("is") {
		negated := p.take("not")
		if !p.take("null") {
			return nil, p.expected("NULL")
		}
		return func(values []string) truth { return truthOf((values[key] == Null) != negated) }, nil
	}
	if p.take("not") {
		c, err := p.test(key)
		return negate(c), err
	}
	return p.test(key)
}

func (p *filterParser) key() (int, error) {
	next := p.words[0]
	if next.kind != bare && next.kind != backquoted {
		return 0, p.expected("a partition key")
	}
	p.words = p.words[1:]
	key := slices.IndexFunc(p.keys, func(c Column) bool { return strings.EqualFold(c.Name, next.text) })
	switch {
	case key >= 0:
		return key, nil
	case p.take("("):
		return 0, fmt.Errorf("it calls %s, and a filter has no functions", next)
	}
	return 0, fmt.Errorf("%s is not a partition key, and a filter can only choose partitions", next)
}

// reversed reads the rest of a comparison that starts with its constant.
func (p *filterParser) reversed(value literal) (condition, error) {
	accepts, ok := p.operator()
	if !ok {
		return nil, p.expected("a comparison such as =")
	}
	key, err := p.key()
	if err != nil {
		return nil, err
	}
	return compare(key, p.keys[key], orders{accepts.above, accepts.equal, accepts.below}, value)
}

func (p *filterParser) test(key int) (condition, error) {
	against := func(accepts orders) (condition, error) {
		value, ok := p.literal()
		switch next := p.words[0]; {
		case ok:
			return compare(key, p.keys[key], accepts, value)
		case p.take("null"):
			return nil, errors.New("nothing compares with NULL, so write IS NULL")
		case next.kind == bare && (p.words[1].text == "(" || strings.HasPrefix(strings.ToLower(next.text), "current_")):
			return nil, fmt.Errorf("it calls %s, and a filter has no functions, so write the value out", next)
		case next.kind == bare:
			return nil, fmt.Errorf("text needs quotes that the shell leaves in place, as in \"%s = '%s'\"", p.keys[key].Name, next.text)
		}
		return nil, p.expected("a number, or text in quotes")
	}
	switch {
	case p.take("in"):
		if !p.take("(") {
			return nil, p.expected(`"("`)
		}
		return p.closed(p.series(",", yes, func() (condition, error) { return against(orders{equal: true}) }))
	case p.take("between"):
		from, err := against(orders{equal: true, above: true})
		if err != nil {
			return nil, err
		}
		if !p.take("and") {
			return nil, p.expected("AND")
		}
		to, err := against(orders{below: true, equal: true})
		return join(no, from, to), err
	case p.take("like"):
		pattern := p.words[0]
		if pattern.kind != quoted {
			return nil, p.expected("a pattern in quotes")
		}
		p.words = p.words[1:]
		return like(key, pattern.text)
	}
	if accepts, ok := p.operator(); ok {
		return against(accepts)
	}
	return nil, p.expected("a comparison, IN, BETWEEN, LIKE or IS NULL")
}

func (p *filterParser) operator() (orders, bool) {
	switch {
	case p.take("="), p.take("=="):
		return orders{equal: true}, true
	case p.take("!="), p.take("<>"):
		return orders{below: true, above: true}, true
	case p.take("<"):
		return orders{below: true}, true
	case p.take("<="):
		return orders{below: true, equal: true}, true
	case p.take(">"):
		return orders{above: true}, true
	case p.take(">="):
		return orders{equal: true, above: true}, true
	}
	return orders{}, false
}

func (p *filterParser) literal() (value literal, ok bool) {
	next := p.words[0]
	switch keyword := strings.ToLower(next.text); {
	case next.kind == quoted:
		value = literal{next.text, asText}
	case next.kind == numeral:
		if value, ok = readNumeral(next.text); !ok {
			return literal{}, false
		}
	case next.kind != bare:
		return literal{}, false
	case keyword == "true", keyword == "false":
		value = literal{keyword, asBoolean}
	case (keyword == "date" || keyword == "timestamp") && p.words[1].kind == quoted:
		p.words = p.words[1:]
		value = literal{p.words[0].text, asTime}
	default:
		return literal{}, false
	}
	p.words = p.words[1:]
	return value, true
}
