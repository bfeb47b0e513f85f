package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const (
	head = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
	// whole has every published field.
	whole = head + `metadata:
  name: web
spec:
  cluster:
    name: prod
    apiServerEndpoint: https://prod.example
    certificateAuthority: Q0E=
    cidr: 10.100.0.0/16
    enableOutpost: no
    id: abc
  containerd:
    config: |
      [plugins."io.containerd.grpc.v1.cri".containerd]
      discard_unpacked_layers = false
    baseRuntimeSpec:
      process: {rlimits: [{type: RLIMIT_NOFILE, soft: 1024}]}
  instance:
    localStorage:
      strategy: RAID0
      mountPath: /mnt
      disabledMounts: [PodLogs]
    storage:
      volumes:
        - device: /dev/xvdb
          mountTargets: [/var/lib/containerd]
          fsType: xfs
    environment:
      default: {HTTP_PROXY: "http://proxy:3128"}
    network:
      nameservers: [10.0.0.2]
      domains: [example.com]
  kubelet:
    maxPodsExpression: default_enis * 2
    config:
      maxPods: 58
      shutdownGracePeriod: 30s
      someNewSetting: [1]
    flags:
      - --node-labels=a=b
      - -v=2
  featureGates:
    InstanceIdNodeName: true
`
	// hidden stands for a secret. No message may hold it.
	hidden = "hunter2"
)

func inSpec(flow string) string { return head + "spec: {" + flow + "}\n" }

func indented(text, margin string) string {
	return strings.ReplaceAll("\n"+text, "\n", "\n"+margin)
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func zipped(text string) string {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return encoded(data.String())
}

func check(contentType, content string) (problems, warnings prop.Problems) {
	return CheckParts([]spec.UserDataPart{{ContentType: contentType, Content: content}}, true)
}

func assertOne(t *testing.T, found prop.Problems, want string) {
	t.Helper()
	if assert.Len(t, found, 1, "want %s", want) {
		assert.Contains(t, found[0].String(), want)
		assert.NotContains(t, found[0].String(), hidden)
	}
}

func TestASoundNodeConfigDrawsNoComplaint(t *testing.T) {
	generated, err := nodeadm(spec.LaunchTemplateSettings{AmiID: "a", MaxPods: 9, InstanceStore: "Mount"}, cluster)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"every field":            whole,
		"the generated one":      partsOf(t, generated)[0].Content,
		"no spec":                head,
		"empty fields":           head + "spec:\n  kubelet:\n    flags:\n",
		"a byte order mark":      "\ufeff---\n" + whole,
		"CRLF":                   strings.ReplaceAll(whole, "\n", "\r\n"),
		"a margin of spaces":     indented(whole, "    "),
		"markers and comments":   "# a\n---\n" + whole + "---\n# b\n",
		"JSON with tabs":         "\n\t{\n\t\"apiVersion\": \"node.eks.aws\\/v1alpha1\", \"kind\": \"NodeConfig\"}",
		"base64":                 encoded(whole),
		"gzip":                   zipped(whole),
		"anchors":                inSpec("instance: {environment: {a: &a {A: b}, b: {<<: *a, A: c}}}"),
		"a flag's value apart":   inSpec(`kubelet: {flags: [--max-pods, "9", "", "--v=2 --node-labels", a=b]}`),
		"a lower-case strategy":  inSpec("instance: {localStorage: {strategy: raid0}}"),
		"a null time of kubectl": head + "metadata: {creationTimestamp: null}",
	} {
		problems, warnings := check("Application/Node.EKS.AWS; charset=us-ascii", text)
		assert.Empty(t, problems, name)
		assert.Empty(t, warnings, name)
	}
}

func TestWhatANodeCouldNotReadIsRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "nodeadmExtraOptions[0].content: holds no NodeConfig"},
		{"# nothing\n", "holds no NodeConfig"},
		{"./" + hidden + ".yaml", "(line 1): is not a NodeConfig"},
		{"config12", "If it names a file"},
		{"- " + hidden, "is not a NodeConfig"},
		{"#!/bin/bash\necho " + hidden, "Set contentType to text/x-shellscript"},
		{"MIME-Version: 1.0\nContent-Type: multipart/mixed\n\n--//\n" + whole, "starts with MIME headers"},
		{"kind: NodeConfig", "apiVersion: is missing. Add apiVersion: node.eks.aws/v1alpha1"},
		{"kind: NodeConfig\napiVersion: " + hidden, "(line 2): apiVersion: must be node.eks.aws/v1alpha1"},
		{"apiVersion: node.eks.aws/v1alpha1\nkind: {a: b}", "(line 2): kind: must be NodeConfig"},
		{head + "spec:\nkubelet:\nconfig:\nmaxPods: 3\n", "(line 4): kubelet: is not under spec"},
		{head + "spec:\n  kubelet:\n flags: [\n", "(line 5): is not YAML: did not find expected key"},
		{head + "spec: a: " + hidden, "(line 3): is not YAML: mapping values are not allowed"},
		{head + "spec: *" + hidden, "(line 3): is not YAML: an alias has no anchor"},
		{head + "spec: !!int " + hidden, "is not YAML that nodeadm can read"},
		{head + "spec: {{ " + hidden + " }}", "left by a template"},
		{head + "spec: \x01", "content: is not YAML: control characters"},
		{head + "spec:\n\tkubelet: {}", "(line 4): is indented with a tab"},
		{indented(whole, "\t\t"), "(line 2): is indented with a tab"},
		{"\n" + head + "\t\t", "(line 4): is indented with a tab"},
		{indented("---\n"+whole, "  "), "(line 2): has an indented ---"},
		{strings.TrimSpace(indented(whole, "  ")), "(line 2): is not indented like the first line"},
		{"{\napiVersion: " + hidden + "}", "(line 2): is not JSON"},
		{encoded("\x1f\x8bx"), "cannot be unzipped"},
		{head + "spec: " + hidden, "(line 3): spec: must be an object, not text"},
		{head + "spec:\n  kubelet:\n    flags: --" + hidden, "(line 5): spec.kubelet.flags: must be a list, not text"},
		{head + "spec:\n  kubelet:\n    flags:\n    - --a\n    - --b: c", "(line 7): spec.kubelet.flags[1]: must be"},
		{inSpec("kubelet: {flags: [--a=b, " + hidden + "=1]}"), "spec.kubelet.flags[1]: is no flag"},
		{inSpec("kubelet: {flags: [-max-pods=1]}"), "spec.kubelet.flags[0]: is no flag"},
		{inSpec("kubelet: {config: [a]}"), "spec.kubelet.config: must be an object, not a list"},
		{inSpec("cluster: {name: 7}"), "spec.cluster.name: must be text, not a number. Put it in quotes"},
		{inSpec("cluster: {certificateAuthority: " + hidden + "}"), "must be base64"},
		{inSpec("instance: {environment: {default: {A: on}}}"), "default.A: must be text, not true or false"},
		{inSpec(`featureGates: {FastImagePull: "true"}`), "FastImagePull: must be true or false, not text"},
		{inSpec("containerd: {config: {a: b}}"), "spec.containerd.config: must be text, not an object"},
		{inSpec(`containerd: {config: "a = 1\nb = ` + hidden + `"}`), "config: is not TOML, at line 2 of its own"},
		{inSpec(`containerd: {config: "[a]\n[a]"}`), "config: is not TOML"},
	} {
		problems, warnings := check(nodeConfigMediaType, c.text)
		assertOne(t, problems, c.want)
		assert.Empty(t, warnings, c.want)
	}
}

func TestWhatANodeWouldPassOverDrawsAWarning(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{head + "spec:\n  kublet:\n    config: {}", "[0].content (line 4): spec.kublet: did you mean kubelet?"},
		{encoded(inSpec("Kubelet: {}")), "spec.Kubelet: did you mean kubelet?"},
		{head + "sepc: {}", "(line 3): sepc: did you mean spec?"},
		{"apiVersion: node.eks.aws/v1alpha1\nKind: NodeConfig", "Kind: did you mean kind?"},
		{inSpec("kubelet: {extraFlags: " + hidden + "}"), "The nearest is flags"},
		{inSpec("kubelet: {password=" + hidden + "}"), "spec.kubelet.(a key): "},
		{inSpec("kubelet: {maxPods: 3}"), "spec.kubelet.maxPods: does it belong under spec.kubelet.config?"},
		{inSpec("config: {}"), "under spec.containerd or spec.kubelet?"},
		{inSpec("cluster: {}") + "kubelet: {}", "(line 4): kubelet: does it belong under spec?"},
		{inSpec("kubelet: {config: {flags: []}}"), "spec.kubelet.config.flags: does it belong under spec.kubelet?"},
		{inSpec("featureGates: {InstanceIDNodeName: true}"), "The nearest is InstanceIdNodeName"},
		{inSpec("instance: {localStorage: {strategy: " + hidden + "}}"), "publishes: RAID0, RAID10, Mount"},
		{inSpec("instance: {localStorage: {disabledMounts: [Logs]}}"), "The nearest is PodLogs"},
		{inSpec(`kubelet: {config: {maxPods: "9"}}`), "maxPods: must be a whole number, not text. The kubelet"},
		{inSpec("kubelet: {config: {kubeReserved: {cpu: 1}}}"), "kubeReserved.cpu: must be text"},
		{inSpec("kubelet: {config: {shutdownGracePeriod: 30}}"), "must be a duration such as 30s, not a number"},
		{inSpec("kubelet: {config: {shutdownGracePeriod: 2d}}"), "must be a duration"},
		{head + "spec:\n  kubelet: {}\n  kubelet: {}", "(line 5): spec.kubelet: is given at line 4 too"},
		{head + "---\n" + head, "(line 3): nodeadm reads a part's first document"},
		{head + "---\na: [", "(line 3): nodeadm reads a part's first document"},
	} {
		problems, warnings := check(nodeConfigMediaType, c.text)
		assert.Empty(t, problems, c.want)
		assertOne(t, warnings, c.want)
	}
}

func TestTheTypeMustFitTheContent(t *testing.T) {
	const isNodeConfig = "[0].contentType: the content is a NodeConfig"
	writesOne := "cat >/etc/eks/nodeadm.d/a.yaml <<EOF\n" + whole + "EOF\n"
	for _, c := range []struct{ contentType, content, problem, warning string }{
		{scriptMediaType, "#!/bin/bash\r\n" + writesOne, "", ""},
		{scriptMediaType, "#cloud-config\nruncmd: [a]", "", ""},
		{"text/cloud-config", "runcmd: [a]", "", ""},
		{scriptMediaType, whole, isNodeConfig, ""},
		{scriptMediaType, indented(whole, "\t"), isNodeConfig, ""},
		{"application/node.eks.aw", zipped(whole), isNodeConfig, ""},
		{scriptMediaType + "; charset", "#!/bin/sh", "[0].contentType: is no media type", ""},
		{"text/x-shell-script", "#!/bin/sh", "", "The nearest is text/x-shellscript"},
		{scriptMediaType, "\n  #!/bin/sh", "", "[0].content (line 1): does not start with #!"},
		{scriptMediaType, writesOne, "", "does not start with #!"},
	} {
		problems, warnings := check(c.contentType, c.content)
		switch {
		case c.problem != "":
			assertOne(t, append(problems, warnings...), c.problem)
			assert.Empty(t, warnings, c.problem)
		case c.warning != "":
			assertOne(t, warnings, c.warning)
			assert.Empty(t, problems, c.warning)
		default:
			assert.Empty(t, append(problems, warnings...), c.content)
		}
	}
}

func TestAPartThatIsNotKnownHidesNoOther(t *testing.T) {
	problems, _ := CheckParts([]spec.UserDataPart{
		{ContentType: nodeConfigMediaType}, {Content: whole}, {ContentType: nodeConfigMediaType, Content: "a.yaml"},
	}, false)
	assertOne(t, problems, "nodeadmExtraOptions[2].content")
}

func TestHugeInputGetsAQuickAndShortAnswer(t *testing.T) {
	bomb := func(leaf string, levels int) string {
		text := head + "a0: &a0 " + leaf + "\n"
		for i := range levels {
			text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		return text
	}
	for _, c := range []struct{ text, want string }{
		{bomb("x", 12), "more aliases than"},
		{bomb(strings.Repeat("x", 8000), 2), "more than 256 KiB"},
		{zipped(strings.Repeat("#", 10<<20)), "more than 256 KiB"},
		{head + "spec: " + strings.Repeat("[", 16000), "is not YAML"},
		{inSpec("containerd: {config: " + strings.Repeat("a.", 8000) + "a=1}"), "nested too deeply"},
		{inSpec(`containerd: {config: "` + strings.Repeat(`a={\n`, 3000) + `"}`), "nested too deeply"},
		{inSpec("kubelet: {flags: [" + strings.Repeat("a,", 8000) + "]}"), "has 7992 more like these"},
	} {
		start := time.Now()
		problems, warnings := check(nodeConfigMediaType, c.text)
		found := append(problems, warnings...)
		assert.ErrorContains(t, found.Err(), c.want)
		assert.Less(t, len(found), 10, c.want)
		assert.Less(t, time.Since(start), 5*time.Second, c.want)
	}
}
