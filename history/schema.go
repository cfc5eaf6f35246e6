package history

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/linkedin/goavro/v2"
)

const (
	maxSchemaBytes = 64 << 10
	// maxSchemaValues bounds the values in one record, apart from those in arrays.
	maxSchemaValues = 1000
	// bytesPerRecord is the least that an array's item must take in the file, for each map that decoding it makes.
	bytesPerRecord = 4
	maxCompiled    = 32
)

// The library reserves room for as many items as an array claims, by default up to two billion.
func init() { goavro.MaxBlockCount = 1 << 16 }

var errForeignSchema = errors.New("its Avro schema is not one of a job's history")

// compiled holds the few schemas that all files share.
var compiled struct {
	sync.Mutex
	codecs map[string]*goavro.Codec
}

// compile refuses a schema under which a few bytes could fill the stack or the heap.
func compile(schema string) (*goavro.Codec, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if codec := compiled.codecs[schema]; codec != nil {
		return codec, nil
	}
	var root fields
	if json.Unmarshal([]byte(schema), &root) != nil || !slices.Contains([]string{"Event", "Detail", "Point"}, lastName(record(root).text("name"))) {
		return nil, errForeignSchema
	}
	if _, ok := (namedCosts{}).of(root); !ok {
		return nil, errForeignSchema
	}
	codec, err := goavro.NewCodec(schema)
	if err != nil {
		return nil, errForeignSchema
	}
	if compiled.codecs == nil || len(compiled.codecs) == maxCompiled {
		compiled.codecs = map[string]*goavro.Codec{}
	}
	compiled.codecs[schema] = codec
	return codec, nil
}

func lastName(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// cost is the fewest bytes that a type takes, and the most values and maps that decoding it makes.
type cost struct{ bytes, values, maps int }

// namedCosts holds the named types so far. One that is still being defined is nil, so none can hold itself.
type namedCosts map[string]*cost

func (n namedCosts) of(schema any) (c cost, ok bool) {
	switch s := schema.(type) {
	case string:
		if size, primitive := primitiveSize(s); primitive {
			return cost{size, 1, 0}, true
		}
		if named := n[lastName(s)]; named != nil {
			return *named, true
		}
	case []any:
		c.bytes, c.maps = 1, 1
		for _, branch := range s {
			b, ok := n.of(branch)
			if !ok {
				return c, false
			}
			c.values, c.maps = max(c.values, 1+b.values), max(c.maps, 1+b.maps)
		}
		return c, true
	case fields:
		return n.ofComplex(s)
	}
	return c, false
}

func primitiveSize(name string) (size int, ok bool) {
	switch name {
	case "null":
		return 0, true
	case "boolean", "int", "long", "string", "bytes":
		return 1, true
	case "float":
		return 4, true
	case "double":
		return 8, true
	}
	return 0, false
}

func (n namedCosts) ofComplex(s fields) (cost, bool) {
	switch kind := s["type"]; {
	case s["logicalType"] != nil: // a decimal's scale is an exponent, and the library keeps a string's pattern for ever
		return cost{}, false
	case kind == "array":
		item, ok := n.of(s["items"])
		return cost{1, 1, 0}, ok && item.bytes >= max(1, bytesPerRecord*item.maps) && item.values <= 2*item.bytes
	case kind == "record" || kind == "enum":
		return n.define(s)
	default:
		return n.of(kind)
	}
}

func (n namedCosts) define(s record) (cost, bool) {
	name := lastName(s.text("name"))
	_, primitive := primitiveSize(name)
	if _, taken := n[name]; taken || primitive || name == "decimal" { // the library takes bytes.decimal for its own type
		return cost{}, false
	}
	n[name] = nil
	c := cost{1, 1, 0}
	if s["type"] == "record" {
		c = cost{0, 1, 1}
		for _, field := range s.list("fields") {
			f, ok := n.ofComplex(field) // the library, too, reads a field as a type
			if c = (cost{c.bytes + f.bytes, c.values + f.values, c.maps + f.maps}); !ok || c.values > maxSchemaValues {
				return c, false
			}
		}
	}
	n[name] = &c
	return c, true
}
