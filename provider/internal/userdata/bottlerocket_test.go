package userdata

import (
	"math"
	"testing"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func TestWhatEKSCannotMergeIsRefusedOnlyIfItMerges(t *testing.T) {
	for name, c := range map[string]struct {
		settings table
		refused  bool
	}{
		"a quote in a value":           {table{"motd": `say "hi"`}, true},
		"an object under a dotted key": {table{"a.b": table{"c": "d"}}, true},
		"a value under a dotted key":   {table{"a.b": "c"}, false},
		"a final backslash":            {table{"motd": `a\`}, false},
	} {
		template := spec.LaunchTemplateSettings{BottlerocketSettings: table{"settings": c.settings}}
		_, err := Render(spec.Bottlerocket, template, cluster)
		if c.refused {
			assert.ErrorContains(t, err, "bottlerocketSettings: EKS merges these settings", name)
		} else {
			assert.NoError(t, err, name)
		}
		template.AmiID = "ami-1"
		_, err = Render(spec.Bottlerocket, template, cluster)
		assert.NoError(t, err, name)
	}
}

func TestLocalDisksAreSetUpAtEveryBoot(t *testing.T) {
	rendered, err := Render(spec.Bottlerocket, spec.LaunchTemplateSettings{InstanceStore: "RAID0"}, cluster)
	require.NoError(t, err)
	assert.Contains(t, rendered, `[settings.bootstrap-commands.instance-store]
commands = [["apiclient", "ephemeral-storage", "init"], ["apiclient", "ephemeral-storage", "bind", `+
		`"--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"]]
essential = true
mode = "always"
`)
}

func TestOverlay(t *testing.T) {
	for name, c := range map[string]struct{ base, over, want any }{
		"tables merge":            {table{"a": table{"b": "x"}}, table{"a": table{}}, table{"a": table{"b": "x"}}},
		"a list replaces another": {[]any{"a"}, []any{"b"}, []any{"b"}},
		"only whole numbers turn": {nil, []any{2.0, 2.5}, []any{int64(2), 2.5}},
		"and only those that fit": {nil, []any{-0x1p63, 0x1p63, -1e19}, []any{int64(math.MinInt64), 0x1p63, -1e19}},
	} {
		assert.Equal(t, c.want, overlay(c.base, c.over), name)
	}
}

// A TOML decoder gets the user's keys, text and numbers back, and nothing else.
func FuzzBottlerocket(f *testing.F) {
	for _, text := range awkwardTexts {
		f.Add(text, text, 58.0)
	}
	f.Add("", "\x00\x7f\\", -0.5)
	f.Add("", "", 1e19)
	f.Fuzz(func(t *testing.T, key, text string, number float64) {
		if !utf8.ValidString(key) || !utf8.ValidString(text) || math.IsNaN(number) || math.IsInf(number, 0) {
			t.Skip("JSON cannot hold it")
		}
		given := table{"user": table{key: table{key: text}}, "list": []any{text}, "number": number}
		template := spec.LaunchTemplateSettings{AmiID: "ami-1", BottlerocketSettings: table{"settings": given}}
		rendered, err := bottlerocket(template, cluster)
		require.NoError(t, err)
		var decoded map[string]table
		require.NoError(t, toml.Unmarshal([]byte(rendered), &decoded))
		got := decoded["settings"]
		delete(got, "kubernetes")
		if whole, isWhole := got["number"].(int64); isWhole {
			got["number"] = float64(whole)
		}
		assert.Equal(t, map[string]table{"settings": given}, decoded)
	})
}
