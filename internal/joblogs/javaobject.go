package joblogs

import "io"

// This file reads as much of Java's Object Serialization Stream Protocol as an IndexedFile uses.

const (
	maxJavaValues = 500_000
	maxJavaDepth  = 32

	javaMagic       = 0xaced0005
	javaFirstHandle = 0x7e0000

	tagNull      = 0x70
	tagReference = 0x71
	tagClass     = 0x72
	tagObject    = 0x73
	tagString    = 0x74
	tagBytes     = 0x77
	tagEnd       = 0x78
	tagLongBytes = 0x7a
	tagLongText  = 0x7c
	tagEnum      = 0x7e

	flagWritesMore = 1
	flagExternal   = 4
)

type javaClass struct {
	fields []javaField
	// writesMore says that a method of its own adds data after the fields, as collections do.
	writesMore bool
	parent     *javaClass
	// complete is set last, so that no class can descend from itself.
	complete bool
}

type javaField struct {
	name string
	// width is zero for an object.
	width int
}

// javaObject holds values that are each nil, an int64, a string or a *javaObject.
type javaObject struct {
	// class and values leave out what the object inherits.
	class  *javaClass
	values []any
	// items are a list's members, or a map's keys and values in turn.
	items []any
}

// asObject gives an empty object for any other value.
func asObject(value any) *javaObject {
	if object, ok := value.(*javaObject); ok {
		return object
	}
	return &javaObject{}
}

func (o *javaObject) field(name string) any {
	for i, value := range o.values {
		if o.class.fields[i].name == name {
			return value
		}
	}
	return nil
}

type javaDecoder struct {
	decoder
	// handles lists what later parts of the stream may refer to.
	handles       []any
	values, depth int64
}

func readJavaObject(from io.Reader) (*javaObject, error) {
	d := &javaDecoder{decoder: decoder{from: from}}
	if d.unsigned(4) != javaMagic {
		d.fail("its index is not a Java object")
	}
	return asObject(d.next()), d.err
}

// spend counts one value against the limit, and reports whether to go on.
func (d *javaDecoder) spend() bool {
	d.values++
	d.count(d.values, maxJavaValues, "values")
	d.count(d.depth, maxJavaDepth, "levels of nesting")
	return d.err == nil
}

func (d *javaDecoder) remember(value any) any {
	d.handles = append(d.handles, value)
	return value
}

func (d *javaDecoder) next() any { return d.tagged(d.unsigned(1)) }

func (d *javaDecoder) tagged(tag int64) any {
	d.depth++
	defer func() { d.depth-- }()
	if !d.spend() {
		return nil
	}
	switch tag {
	case tagNull:
	case tagReference:
		if handle := d.unsigned(4) - javaFirstHandle; handle >= 0 && handle < int64(len(d.handles)) {
			return d.handles[handle]
		}
		d.fail("its index refers to nothing")
	case tagString:
		return d.remember(d.utf())
	case tagLongText: // only an ACL can be this long
		d.discard(d.count(d.unsigned(8), maxIndexSize, "bytes for a text"))
		return d.remember("")
	case tagBytes:
		d.discard(d.unsigned(1))
	case tagLongBytes:
		d.discard(d.unsigned(4))
	case tagClass:
		return d.newClass()
	case tagEnum:
		d.class()
		d.remember(nil)
		d.next() // its name
	case tagObject:
		object := &javaObject{class: d.class()}
		d.remember(object)
		d.fillObject(object, object.class)
		return object
	default:
		d.fail("its index has the unknown tag %#x", tag)
	}
	return nil
}

func (d *javaDecoder) class() *javaClass {
	value := d.next()
	class, _ := value.(*javaClass)
	if value != nil && (class == nil || !class.complete) {
		d.fail("its index has an object without a class")
		return nil
	}
	return class
}

func (d *javaDecoder) newClass() *javaClass {
	class := &javaClass{}
	d.utf()       // its name
	d.unsigned(8) // its version
	d.remember(class)
	flags := d.unsigned(1)
	if class.writesMore = flags&flagWritesMore != 0; flags&flagExternal != 0 {
		d.fail("its index has a class with a format of its own")
	}
	for n := d.count(d.unsigned(2), 64, "fields"); n > 0 && d.spend(); n-- {
		kind := d.unsigned(1)
		field := javaField{name: d.utf()}
		switch kind {
		case 'B', 'Z':
			field.width = 1
		case 'C', 'S':
			field.width = 2
		case 'I', 'F':
			field.width = 4
		case 'J', 'D':
			field.width = 8
		default:
			d.next() // the name of its type
		}
		class.fields = append(class.fields, field)
	}
	d.untilEnd()
	class.parent = d.class()
	class.complete = true
	return class
}

// fillObject reads the part of each class, from the most distant ancestor on.
func (d *javaDecoder) fillObject(object *javaObject, class *javaClass) {
	d.depth++
	defer func() { d.depth-- }()
	if class == nil || !d.spend() {
		return
	}
	d.fillObject(object, class.parent)
	values := make([]any, len(class.fields))
	for i, field := range class.fields {
		if field.width == 0 {
			values[i] = d.next()
		} else if d.spend() {
			values[i] = d.signed(field.width)
		}
	}
	if class == object.class {
		object.values = values
	}
	if class.writesMore {
		object.items = append(object.items, d.untilEnd()...)
	}
}

// untilEnd returns the objects before an end mark, without the raw bytes among them.
func (d *javaDecoder) untilEnd() (items []any) {
	for tag := d.unsigned(1); tag != tagEnd && d.err == nil; tag = d.unsigned(1) {
		if item := d.tagged(tag); item != nil {
			items = append(items, item)
		}
	}
	return items
}
