package shape_test

import (
	"flag"
	"reflect"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line, which is read later, can choose another.
	m.Run()
}

type (
	object = stub.Object
	list   = stub.List
)

type colour string

func (colour) Values() []string    { return []string{"DARK_RED", "sky-blue", "seaGreen"} }
func (colour) Description() string { return "A colour." }

type part struct {
	Key     string            `json:"key" form:"label"`
	Enabled *bool             `json:"enabled,omitempty" is:"plain"`
	Seed    *int32            `json:"seed,omitempty" is:"initial"`
	Labels  map[string]string `json:"labels,omitempty"`
	Zones   []string          `json:"zones,omitempty" is:"set"`
}

func (part) Description() string { return "A part." }

type machine struct {
	Name     string            `json:"name" form:"name" max:"8"`
	Size     *int32            `json:"size,omitempty" min:"0" max:"10" default:"3"`
	Loud     bool              `json:"loud,omitempty"`
	Colour   colour            `json:"colour,omitempty"`
	Release  string            `json:"release,omitempty" is:"computed" form:"version" default:"1.30"`
	Steps    []string          `json:"steps,omitempty"`
	Cidrs    []string          `json:"cidrs,omitempty" is:"set" form:"cidr" min:"1"`
	Timeout  string            `json:"timeout,omitempty" form:"duration"`
	Tags     map[string]string `json:"tags,omitempty" keys:"tag" form:"tagValue"`
	Parts    map[string]part   `json:"parts,omitempty" is:"plain"`
	Spares   []part            `json:"spares,omitempty" is:"set"`
	Policies map[string]string `json:"policies,omitempty" is:"policy" form:"policy"`
	Free     map[string]any    `json:"free,omitempty"`
}

var machineType = reflect.TypeFor[machine]()

func TestValidateNamesThePathAndTheReason(t *testing.T) {
	for name, test := range map[string]struct {
		inputs       object
		path, reason string
	}{
		"missing":  {object{"name": nil}, "name", "is required"},
		"misspelt": {object{"sise": 1}, "sise", "no such property"},
		"misspelt deep": {
			object{"parts": object{"a": object{"key": "k", "zone": "z"}}}, "parts.a.zone", "no such property",
		},
		"missing in a list": {object{"spares": list{object{"key": "k"}, object{}}}, "spares[1].key", "is required"},
		"too long":          {object{"name": "abcdefghi"}, "name", "at most 8 characters long, and is 9"},
		"too small":         {object{"size": -1}, "size", "at least 0"},
		"too few":           {object{"cidrs": list{}}, "cidrs", "at least 1"},
		"fraction":          {object{"size": 1.5}, "size", "a whole number"},
		"unquoted version":  {object{"release": 1.3}, "release", "a string"},
		"patch version":     {object{"release": "1.34.1"}, "release", "minor version"},
		"not in the enum":   {object{"colour": "red"}, "colour", "one of DARK_RED, sky-blue, seaGreen"},
		"host bits":         {object{"cidrs": list{"10.0.0.0/8", "10.0.0.1/8"}}, "cidrs[1]", "no host bits"},
		"hole in a list":    {object{"steps": list{nil}}, "steps[0]", "a string"},
		"zero duration":     {object{"timeout": "0s"}, "timeout", "positive duration"},
		"AWS's tag":         {object{"tags": object{"AWS:x": "v"}}, "tags.AWS:x", "neither aws:"},
		"our tag": {
			object{"tags": object{"eksready.io/claim": "v"}}, "tags.eksready.io/claim", "eksready.io/",
		},
		"no statement":      {object{"policies": object{"p": "{}"}}, "policies.p", "Statement"},
		"bad secret":        {object{"name": stub.Secret("hu sh")}, "name", "letters, digits"},
		"unknown plain map": {object{"parts": stub.Unknown}, "parts", "plain value"},
		"unknown entry":     {object{"parts": object{"a": stub.Unknown}}, "parts.a", "plain value"},
		"unknown switch": {
			object{"parts": object{"a": object{"key": "k", "enabled": stub.Unknown}}},
			"parts.a.enabled",
			"plain value",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, given := test.inputs["name"]; !given {
				test.inputs["name"] = "ok"
			}
			problems := shape.Validate(machineType, stub.Map(test.inputs))
			require.Len(t, problems, 1)
			assert.Equal(t, test.path, problems[0].Path)
			assert.Contains(t, problems[0].Reason, test.reason)
			assert.NotContains(t, problems.Error(), "hu sh")
		})
	}
}

func TestValidatePassesUnknownLeaves(t *testing.T) {
	assert.NoError(t, shape.Validate(machineType, stub.Map(object{
		"name": stub.Unknown, "cidrs": stub.Unknown, "steps": list{stub.Unknown}, "__defaults": list{},
		"parts": object{"a": object{"key": stub.Unknown}}, "free": object{"any": list{1, "thing"}},
	})).Err())
}

func TestValidateListsEveryProblemAtOnce(t *testing.T) {
	assert.EqualError(t, shape.Validate(machineType, stub.Map(object{"loud": "yes"})).Err(),
		"2 problems:\n  - name: is required\n  - loud: must be true or false")
}

func TestDiffComparesByMeaning(t *testing.T) {
	spare := func(label string, zones ...any) list {
		return list{object{"key": "k", "labels": object{"l": label}, "zones": zones}}
	}
	for name, test := range map[string]struct {
		field         string
		state, inputs any
		want          *shape.Change
	}{
		"empty list is absent":    {"steps", nil, list{}, nil},
		"empty map is absent":     {"tags", object{}, nil, nil},
		"false is absent":         {"loud", nil, false, nil},
		"zero pointer is a value": {"size", nil, 0, &shape.Change{Added: true}},
		"empty tag is a value":    {"tags", object{"a": "x"}, object{"a": "x", "b": ""}, &shape.Change{}},
		"removed":                 {"steps", list{"a"}, nil, &shape.Change{Removed: true}},
		"list keeps its order":    {"steps", list{"a", "b"}, list{"b", "a"}, &shape.Change{}},
		"set in a set":            {"spares", spare("x", "a", "b"), spare("x", "b", "a", "b"), nil},
		"label deep in a list":    {"spares", spare("x"), spare("y"), &shape.Change{}},
		"computed and left out":   {"release", "1.33", nil, nil},
		"computed and given":      {"release", "1.33", "1.34", &shape.Change{}},
		"initial at depth": {
			"spares", list{object{"key": "k", "seed": 1}}, list{object{"key": "k", "seed": 2}}, nil,
		},
		"entry with no settings": {"parts", nil, object{"a": object{}}, &shape.Change{Added: true}},
		"false in a free form":   {"free", object{"a": object{}}, object{"a": object{"on": false}}, &shape.Change{}},
		"unknown is not empty":   {"steps", nil, stub.Unknown, &shape.Change{Added: true, Unknown: true}},
		"unknown at depth":       {"tags", object{"a": ""}, object{"a": stub.Unknown}, &shape.Change{Unknown: true}},
		"became secret": {
			"tags", object{"a": "x"}, object{"a": stub.Secret("x")}, &shape.Change{SecrecyOnly: true},
		},
		"secret at another level": {"tags", stub.Secret(object{"a": "x"}), object{"a": stub.Secret("x")}, nil},
		"secret with a new value": {"name", stub.Secret("a"), stub.Secret("b"), &shape.Change{}},
		"policy as IAM returns it": {
			"policies",
			object{"p": `{"Statement":{"Action":"a"}}`},
			object{"p": `{ "Statement": [{"Action": ["a"]}] }`},
			nil,
		},
		"policy that says more": {
			"policies",
			object{"p": `{"Statement":{"Action":"a"}}`},
			object{"p": `{"Statement":{"Action":["a","b"]}}`},
			&shape.Change{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			state, inputs := stub.Map(object{test.field: test.state}), stub.Map(object{test.field: test.inputs})
			changes := shape.Diff(machineType, state, inputs)
			if test.want == nil {
				assert.Empty(t, changes)
				return
			}
			require.Len(t, changes, 1)
			assert.Equal(t, test.field, changes[0].Field.Name)
			changes[0].Field = shape.Field{}
			assert.Equal(t, *test.want, changes[0])
		})
	}
}

func TestSetsDifferExactlyWhenTheirMembersDo(t *testing.T) {
	zones := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		old, wanted := zones.Draw(t, "old"), zones.Draw(t, "wanted")
		encode := func(zones []string) property.Map {
			properties, err := shape.Encode(machine{Parts: map[string]part{"p": {Zones: zones}}})
			require.NoError(t, err)
			return properties
		}
		members := func(zones []string) []string { return slices.Compact(slices.Sorted(slices.Values(zones))) }
		changes := shape.Diff(machineType, encode(old), encode(wanted))
		assert.Equal(t, slices.Equal(members(old), members(wanted)), len(changes) == 0)
	})
}

func TestInputsThatWentThroughStateShowNoDiff(t *testing.T) {
	word := rapid.SampledFrom([]string{"", "a", "b"}).AsAny()
	words := rapid.MapOfN(rapid.StringMatching(`[a-c]`), word, 0, 2).AsAny()
	spare := rapid.Custom(func(t *rapid.T) any {
		return object{
			"key": word.Draw(t, "key"), "enabled": rapid.Bool().Draw(t, "enabled"), "labels": words.Draw(t, "labels"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		inputs := stub.Map(object{
			"name": word.Draw(t, "name"), "size": rapid.IntRange(0, 2).Draw(t, "size"),
			"loud": rapid.Bool().Draw(t, "loud"),
			"tags": words.Draw(t, "tags"), "free": object{"nested": words.Draw(t, "free")},
			"spares": rapid.SliceOfN(spare, 0, 3).Draw(t, "spares"),
			"steps":  rapid.SliceOfN(word, 0, 3).Draw(t, "steps"),
		})
		decoded, err := shape.Decode[machine](inputs)
		require.NoError(t, err)
		state, err := shape.Encode(decoded)
		require.NoError(t, err)
		assert.Empty(t, shape.Diff(machineType, state, inputs))
	})
}

func TestKnown(t *testing.T) {
	inputs := stub.Map(object{"whole": stub.Unknown, "part": object{"late": stub.Unknown, "early": 1}})
	assert.False(t, shape.Known(inputs, prop.Root.Key("whole").Key("inside")))
	assert.False(t, shape.Known(inputs, "part"))
	assert.True(t, shape.Known(inputs, prop.Root.Key("part").Key("early")))
	assert.True(t, shape.Known(inputs, prop.Root.Key("absent").Key("inside")))
}

func TestSecretsAreFoundAtEveryDepth(t *testing.T) {
	assert.ElementsMatch(t, []string{"a", "b", "c"}, shape.Secrets(reflect.TypeFor[struct{}](), stub.Map(object{
		"open": "x", "leaf": list{object{"k": stub.Secret("a")}}, "whole": stub.Secret(object{"k": list{"b", "c"}}),
	})))
}

func TestOverlay(t *testing.T) {
	for name, test := range map[string]struct{ base, over, want any }{
		"the second wins": {object{"a": 1, "b": 1}, object{"b": 2}, object{"a": 1, "b": 2}},
		"no base":         {nil, object{"a": 1}, object{"a": 1}},
		"empty base":      {object{}, object{"a": 1}, object{"a": 1}},
		"unknown":         {object{"a": 1}, stub.Unknown, stub.Unknown},
		"secret":          {stub.Secret(object{"a": 1}), object{"b": 2}, stub.Secret(object{"a": 1, "b": 2})},
	} {
		assert.Equal(t, stub.Value(test.want), shape.Overlay(stub.Value(test.base), stub.Value(test.over)), name)
	}
}

func TestDefaultsFillOnlyWhatIsAbsent(t *testing.T) {
	all := func(shape.Field) bool { return true }
	defaults := shape.WithDefaults(machineType, property.Map{}, all)
	assert.Equal(t, stub.Map(object{"size": 3, "release": "1.30"}), defaults)
	given := stub.Map(object{"size": 0, "release": stub.Unknown})
	assert.Equal(t, given, shape.WithDefaults(machineType, given, all))
}

func TestSchemaMarksPlainMapsStructsAndPointers(t *testing.T) {
	types := shape.Types{Prefix: "x:index:", Specs: map[string]schema.ComplexTypeSpec{}}
	parts := types.Inputs(machineType).Properties["parts"]
	assert.True(t, parts.Plain)
	assert.True(t, parts.AdditionalProperties.Plain)
	assert.True(t, types.Specs["x:index:part"].Properties["enabled"].Plain)
	assert.False(t, types.Specs["x:index:part"].Properties["key"].Plain, "a leaf may be an output")
	assert.False(t, types.Outputs(machineType).Properties["parts"].Plain)
}

func TestSchemaStatesDefaultsInWordsAndNamesEnumMembers(t *testing.T) {
	types := shape.Types{Specs: map[string]schema.ComplexTypeSpec{}}
	types.Descriptions = map[string]string{"shape_test.machine.Size": "The size."}
	inputs := types.Inputs(machineType)
	assert.Equal(t, "The size. Defaults to `3`.", inputs.Properties["size"].Description)
	assert.Nil(t, inputs.Properties["size"].Default)
	assert.Equal(t, []string{"name"}, inputs.Required)
	assert.Equal(t, []string{"name", "release"}, types.Outputs(machineType).Required)
	assert.Equal(t, []schema.EnumValueSpec{
		{Name: "DarkRed", Value: "DARK_RED"}, {Name: "SkyBlue", Value: "sky-blue"},
		{Name: "SeaGreen", Value: "seaGreen"},
	}, types.Specs["colour"].Enum)
}
