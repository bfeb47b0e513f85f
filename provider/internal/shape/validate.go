package shape

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Validate checks properties against a struct's declaration. Unknown values pass, unless they must be plain.
func Validate(t reflect.Type, properties property.Map) prop.Problems {
	var found validator
	found.checkObject(prop.Root, t, properties)
	return found.Problems
}

// validator gathers the problems of one call of Validate.
type validator struct{ prop.Problems }

func (p *validator) checkObject(path prop.Path, t reflect.Type, properties property.Map) {
	fields := Fields(t)
	for key := range properties.AllStable {
		declared := slices.ContainsFunc(fields, func(f Field) bool { return f.Name == key })
		if !declared && !strings.HasPrefix(key, "__") {
			p.Add(path.Key(key), "there is no such property")
		}
	}
	for _, f := range fields {
		switch v := properties.Get(f.Name); {
		case !v.IsNull():
			p.checkBounds(path.Field(f.Path()), f, v)
			p.checkValue(path.Field(f.Path()), f, f.Type, v)
		case f.Required:
			p.Add(path.Field(f.Path()), "is required")
		}
	}
}

func (p *validator) checkValue(path prop.Path, f Field, t reflect.Type, v property.Value) {
	if v.IsComputed() {
		if f.Is(Plain) {
			p.Add(path, "decides which resources exist, so it cannot wait for another resource's output; "+
				"give a plain value")
		}
		return
	}
	switch kind := t.Kind(); {
	case kind == reflect.Interface:
	case kind == reflect.Bool && v.IsBool():
	case kind == reflect.Int32 && v.IsNumber() && fitsInt32(v.AsNumber()):
	case kind == reflect.String && v.IsString():
		if values := enumValues(t); values != nil && !slices.Contains(values, v.AsString()) {
			p.Add(path, "must be one of %s", strings.Join(values, ", "))
		}
		p.checkForm(path, f.tag.Get("form"), v.AsString())
	case kind == reflect.Slice && v.IsArray():
		for i, item := range v.AsArray().All {
			p.checkValue(path.Index(i), f, t.Elem(), item)
		}
	case kind == reflect.Map && v.IsMap():
		for key, entry := range v.AsMap().AllStable {
			p.checkForm(path.Key(key), f.tag.Get("keys"), key)
			if !entry.IsNull() {
				p.checkValue(path.Key(key), f, t.Elem(), entry)
			}
		}
	case kind == reflect.Struct && v.IsMap():
		p.checkObject(path, t, v.AsMap())
	default:
		p.Add(path, "must be %s", kindNames[kind])
	}
}

func fitsInt32(number float64) bool {
	return number == math.Trunc(number) && math.Abs(number) <= math.MaxInt32
}

var kindNames = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int32: "a whole number", reflect.String: "a string",
	reflect.Slice: "a list", reflect.Map: "a map", reflect.Struct: "an object",
}

func (p *validator) checkBounds(path prop.Path, f Field, v property.Value) {
	var size float64
	var unit string
	must, is := "be", "is"
	switch {
	case v.IsNumber():
		size = v.AsNumber()
	case v.IsString():
		size, unit = float64(utf8.RuneCountInString(v.AsString())), " characters long"
	case v.IsArray():
		size, unit = float64(len(distinctItems(f, v.AsArray()))), " entries"
		if int(size) < v.AsArray().Len() {
			unit = " different entries"
		}
	case v.IsMap():
		size, unit = float64(v.AsMap().Len()), " entries"
	default:
		return
	}
	if v.IsArray() || v.IsMap() {
		must, is = "have", "has"
	}
	if least, err := strconv.ParseFloat(f.tag.Get("min"), 64); err == nil && size < least {
		p.Add(path, "must %s at least %.0f%s, and %s %.0f", must, least, unit, is, size)
	}
	if most, err := strconv.ParseFloat(f.tag.Get("max"), 64); err == nil && size > most {
		p.Add(path, "must %s at most %.0f%s, and %s %.0f", must, most, unit, is, size)
	}
}

func (p *validator) checkForm(path prop.Path, name, text string) {
	if name == "" {
		return
	}
	if form := forms[name]; !form.accepts(text) {
		p.Add(path, "must be %s", form.description)
	}
}
