package userdata

import (
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Method is how user data has a node join.
type Method string

// The methods. Each reads as what the user data has.
const (
	NoMethod           Method = ""
	ByNodeConfig       Method = "a NodeConfig"
	ByBottlerocketTOML Method = "Bottlerocket's settings"
	ByScript           Method = "a call of /etc/eks/bootstrap.sh"
	ByPowerShell       Method = "a call of Start-EKSBootstrap.ps1"
)

// Bootstrap is what anybody's user data tells a node. A value that a script works out on the node is left empty.
type Bootstrap struct {
	Method                                             Method
	Name, Endpoint, CertificateAuthority, ServiceRange string
	// Missing are the settings that the method needs where EKS adds none.
	Missing []string
	// Faults keep the kubelet from starting. None quotes a value.
	Faults []string
	// Opaque means that the node may learn more than can be read here.
	Opaque bool
}

var (
	opaqueStep      = regexp.MustCompile(`(?m)^#include|x-include|nodeadm[ .]|^[^#\n]*\bkubelet\.service`)
	scriptComment   = regexp.MustCompile(`(?m)^\s*#.*$`)
	lineContinues   = regexp.MustCompile("[\\\\`]\r?\n")
	bootstrapScript = regexp.MustCompile(`/etc/eks/bootstrap\.sh["']?(?: +--\S+ +(?:'[^']*'|"[^"]*"|\S+))* +(\S+)`)
	literalSetting  = regexp.MustCompile(`^[\w+/=:.-]+$`)
)

// ReadBootstrap takes user data as EC2 gives it, in base64.
func ReadBootstrap(encoded string) Bootstrap {
	text, _, _ := readOwn(encoded) // What cannot be read has no method.
	b := Bootstrap{Opaque: opaqueStep.MatchString(text)}
	script := lineContinues.ReplaceAllString(scriptComment.ReplaceAllString(text, ""), " ")
	switch configs := nodeConfigsOf(text); {
	case len(configs) > 0:
		b.readNodeConfigs(configs)
		return b
	case b.readBottlerocket(text):
		return b
	case bootstrapScript.MatchString(script):
		b.Method, b.Name = ByScript, literal(script, bootstrapScript.FindStringSubmatch(script)[1])
		b.Endpoint = option(script, "--apiserver-endpoint")
		b.CertificateAuthority = option(script, "--b64-cluster-ca")
	case strings.Contains(script, "Start-EKSBootstrap"):
		b.Method, b.Name = ByPowerShell, option(script, "-EKSClusterName")
		b.Endpoint, b.ServiceRange = option(script, "-APIServerEndpoint"), option(script, "-ServiceCIDR")
		b.CertificateAuthority = option(script, "-Base64ClusterCA")
	}
	for _, match := range nodeLabelsFlag.FindAllStringSubmatch(script, -1) {
		for label := range strings.SplitSeq(match[1], ",") {
			key, _, _ := strings.Cut(label, "=")
			b.checkLabel(key)
		}
	}
	return b
}

func (b *Bootstrap) checkLabel(key string) {
	if spec.KubeletRefusesLabel(key) {
		b.Faults = append(b.Faults, key+": "+spec.KubeletLabelAdvice)
	}
}

func option(script, name string) string {
	match := regexp.MustCompile(`(?i)\s` + name + `[ =]\s*(\S+)`).FindStringSubmatch(script)
	if match == nil {
		return ""
	}
	return literal(script, match[1])
}

// literal is a word of a script, or the one value of the variable that it names.
func literal(script, word string) string {
	word = strings.Trim(word, `"'`)
	if name, isVariable := strings.CutPrefix(word, "$"); isVariable {
		assigned := `(?m)^\s*(?:export )?` + regexp.QuoteMeta(strings.Trim(name, "{}")) + `=(\S+)\s*$`
		if all := regexp.MustCompile(assigned).FindAllStringSubmatch(script, -1); len(all) == 1 {
			word = strings.Trim(all[0][1], `"'`)
		}
	}
	if !literalSetting.MatchString(word) || strings.HasPrefix(word, "-") {
		return ""
	}
	return word
}

// nodeConfigsOf gives the text itself, or the parts of a MIME document that nodeadm reads.
func nodeConfigsOf(text string) (configs []string) {
	message, err := mail.ReadMessage(strings.NewReader(strings.TrimLeft(text, "\r\n")))
	var boundary string
	if err == nil {
		_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
		boundary = parameters["boundary"]
	}
	if boundary == "" {
		if isNodeConfig(text) {
			return []string{text}
		}
		return nil
	}
	parts := multipart.NewReader(message.Body, boundary)
	for {
		part, err := parts.NextPart()
		if err != nil {
			return configs
		}
		if mediaType, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type")); mediaType == nodeConfigMediaType {
			content, _ := io.ReadAll(part) // The checks find what is cut short.
			configs = append(configs, string(content))
		}
	}
}

func (b *Bootstrap) readNodeConfigs(configs []string) {
	b.Method = ByNodeConfig
	var merged struct {
		Spec struct {
			Cluster struct{ Name, APIServerEndpoint, CertificateAuthority, CIDR string }
		}
	}
	for _, content := range configs {
		problems, _ := checkNodeConfig(content)
		for _, problem := range problems {
			b.Faults = append(b.Faults, problem.reason)
		}
		text, _ := unpack(content)
		value, _ := parse(text)
		asJSON, _ := json.Marshal(value)
		_ = json.Unmarshal(asJSON, &merged) // Faults has what does not decode.
	}
	cluster := merged.Spec.Cluster
	b.Name, b.Endpoint, b.ServiceRange = cluster.Name, cluster.APIServerEndpoint, cluster.CIDR
	b.CertificateAuthority = strings.Join(strings.Fields(cluster.CertificateAuthority), "")
	b.require("name", b.Name)
	b.require("apiServerEndpoint", b.Endpoint)
	b.require("certificateAuthority", b.CertificateAuthority)
	b.require("cidr", b.ServiceRange)
}

func (b *Bootstrap) readBottlerocket(text string) bool {
	var document struct {
		Settings struct {
			Kubernetes struct {
				Name      string         `toml:"cluster-name"`
				Endpoint  string         `toml:"api-server"`
				Authority string         `toml:"cluster-certificate"`
				Labels    map[string]any `toml:"node-labels"`
			}
		}
	}
	found, err := toml.Decode(text, &document)
	if err != nil || !found.IsDefined("settings") {
		return false
	}
	given := document.Settings.Kubernetes
	b.Method, b.Name = ByBottlerocketTOML, given.Name
	b.Endpoint, b.CertificateAuthority = given.Endpoint, given.Authority
	b.Opaque = found.IsDefined("settings", "bootstrap-containers") || found.IsDefined("settings", "bootstrap-commands")
	b.require("cluster-name", b.Name)
	b.require("api-server", b.Endpoint)
	b.require("cluster-certificate", b.CertificateAuthority)
	for _, key := range sortedKeys(given.Labels) {
		b.checkLabel(key)
	}
	return true
}

func (b *Bootstrap) require(setting, value string) {
	if value == "" {
		b.Missing = append(b.Missing, setting)
	}
}
