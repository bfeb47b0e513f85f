package shape

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Decode fills a struct from properties. Secrets are revealed and unknowns become zero values; ask Known which those
// are.
func Decode[T any](properties property.Map) (T, error) {
	var target T
	for _, f := range Fields(reflect.TypeFor[T]()) {
		// Megabytes of text are not worth a trip through JSON in every call.
		if text := properties.Get(f.Name); f.Is(Documents) && f.Type.Kind() == reflect.String && text.IsString() {
			reflect.ValueOf(&target).Elem().FieldByName(f.GoName).SetString(text.AsString())
			properties = properties.Delete(f.Name)
		}
	}
	data, err := json.Marshal(ToPlainValue(property.New(properties)))
	if err == nil {
		err = json.Unmarshal(data, &target)
	}
	if err != nil {
		return target, fmt.Errorf("decoding %T: %w", target, err)
	}
	return target, nil
}

// Encode turns a struct into properties.
func Encode(source any) (property.Map, error) {
	var plain any
	data, err := json.Marshal(source)
	if err == nil {
		err = json.Unmarshal(data, &plain)
	}
	if err != nil {
		return property.Map{}, fmt.Errorf("encoding %T: %w", source, err)
	}
	return fromPlain(plain).AsMap(), nil
}

// ToPlainValue gives the plain Go form of a value, with nil for what is unknown.
func ToPlainValue(v property.Value) any {
	switch {
	case v.IsBool():
		return v.AsBool()
	case v.IsNumber():
		return v.AsNumber()
	case v.IsString():
		return v.AsString()
	case v.IsArray():
		items := make([]any, 0, v.AsArray().Len())
		for _, item := range v.AsArray().All {
			items = append(items, ToPlainValue(item))
		}
		return items
	case v.IsMap():
		entries := map[string]any{}
		for key, entry := range v.AsMap().All {
			if !entry.IsNull() {
				entries[key] = ToPlainValue(entry)
			}
		}
		return entries
	}
	return nil
}

func fromPlain(plain any) property.Value {
	switch plain := plain.(type) {
	case bool:
		return property.New(plain)
	case float64:
		return property.New(plain)
	case string:
		return property.New(plain)
	case []any:
		items := make([]property.Value, len(plain))
		for i, item := range plain {
			items[i] = fromPlain(item)
		}
		return property.New(items)
	case map[string]any:
		entries := map[string]property.Value{}
		for key, entry := range plain {
			if entry != nil {
				entries[key] = fromPlain(entry)
			}
		}
		return property.New(entries)
	}
	return property.Value{}
}

// Known reports whether the value at a path, and everything inside it, is known. What is absent is known.
func Known(properties property.Map, path prop.Path) bool {
	v := property.New(properties)
	for _, key := range path.Keys() {
		if !v.IsMap() {
			return !v.IsComputed()
		}
		v = v.AsMap().Get(key)
	}
	return !v.HasComputed()
}

// WithDefaults adds the declared default of each absent top-level field that wanted accepts.
func WithDefaults(t reflect.Type, properties property.Map, wanted func(Field) bool) property.Map {
	for _, f := range Fields(t) {
		if value, ok := f.Default(); ok && properties.Get(f.Name).IsNull() && wanted(f) {
			properties = properties.Set(f.Name, fromPlain(value))
		}
	}
	return properties
}

// Secrets lists the strings that are marked secret anywhere in a struct's properties. In Documents, only a string that
// is marked by itself counts.
func Secrets(t reflect.Type, properties property.Map) []string {
	var found []string
	var visit func(v property.Value, secret, inherited bool)
	visit = func(v property.Value, secret, inherited bool) {
		secret = secret && inherited || v.Secret()
		switch {
		case v.IsString() && secret:
			found = append(found, v.AsString())
		case v.IsArray():
			for _, item := range v.AsArray().All {
				visit(item, secret, inherited)
			}
		case v.IsMap():
			for _, entry := range v.AsMap().All {
				visit(entry, secret, inherited)
			}
		}
	}
	fields := Fields(t)
	for name, value := range properties.All {
		isDocuments := func(f Field) bool { return f.Name == name && f.Is(Documents) }
		visit(value, false, !slices.ContainsFunc(fields, isDocuments))
	}
	return found
}

// Overlay merges two maps, the second winning. The result is unknown if either is, and secret if either is.
func Overlay(base, over property.Value) property.Value {
	switch {
	case base.IsNull():
		return over
	case over.IsNull():
		return base
	}
	merged := property.New(property.Computed)
	if base.IsMap() && over.IsMap() {
		entries := base.AsMap().AsMap()
		for key, entry := range over.AsMap().All {
			entries[key] = entry
		}
		merged = property.New(entries)
	}
	return merged.WithSecret(base.Secret() || over.Secret()).
		WithDependencies(append(base.Dependencies(), over.Dependencies()...))
}
