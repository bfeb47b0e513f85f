package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

const secretWords = `passw(or)?d|passphrase|secret|token|credential|authorization|bearer|` +
	`(api|access|private|licen[cs]e|app|auth|client|account|encryption|signing|shared)[-_. ]?key|dsn|webhook[-_.]?url`

// shortWords count only as the whole last word of a name, unlike in "bypass" or "author".
const shortWords = `(?:(?:^|[^A-Za-z])(?i:pass|pwd|auth)|[a-z0-9](?:Pass|Pwd|Auth))`

var (
	secretName = regexp.MustCompile(`(?i:` + secretWords + `)|` + shortWords + `$`)
	// A number is a secret only under such a name. Under the others it is a lifetime or a count.
	passwordName = regexp.MustCompile(`(?i:passw)|` + shortWords + `$`)
	// Any header may carry a key, whatever it is called.
	headersName = regexp.MustCompile(`(?i)headers$`)
	// A webhook whose address is its secret, or a URL that is signed or has a token in its query.
	secretURL = regexp.MustCompile(`(?i)://(hooks\.[^/\s]+|[^/\s]*webhook\.office\.com)/\S|` +
		`://\S+/(api/webhooks/\S|(web)?hooks?/[\w-]{20,})|` +
		`://\S*[?&;](sig|key|code|jwt|[\w.-]*(token|signature|secret)[\w.-]*)=[^&\s]`)
	// A short word or headers, as set within a text.
	secretSetting = regexp.MustCompile(shortWords + `["']?[ \t]*[:=][ \t]*[^\s:=]|(?i:headers)["']?[ \t]*[:=]`)
	// A setting so named only says where a secret is.
	referenceName = regexp.MustCompile(`(?i)(name|namespace|ref|arn|file|path|enabled)s?$|^existing|pullsecrets$`)
	// A private key, an AWS access key, a JSON Web Token, a URL with a password, or an assignment within a text.
	secretText = regexp.MustCompile(`PRIVATE KEY-----|\b(AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.|` +
		`://[^/\s:]*:[^/\s@]+@|(?i:(` + secretWords + `)["']?[ \t]*[:=][ \t]*[^\s:=])|` +
		`(?im:^[ \t]*\w*(` + secretWords + `)[ \t]+\S+$)|(?i:\bbearer [\w.~+/-]{8,})`)
)

func namesSecret(name string) bool {
	return (secretName.MatchString(name) || headersName.MatchString(name)) && !referenceName.MatchString(name)
}

func holdsSecret(text string) bool {
	return secretText.MatchString(text) || secretURL.MatchString(text) || secretSetting.MatchString(text)
}

// obstacleToPrinting says why an add-on's configuration is not for a program, if so. It is all or nothing, since a
// program that gives a part takes the rest away.
func obstacleToPrinting(values map[string]any) string { return obstacleAt(prop.Root, values, false) }

// obstacleAt is told whether the value is under a name that suggests a secret.
func obstacleAt(path prop.Path, given any, named bool) string {
	switch given := given.(type) {
	case nil:
		return fmt.Sprintf("Pulumi would drop the null at %q", path)
	case string:
		if named && given != "" && given != "true" && given != "false" || holdsSecret(given) {
			return fmt.Sprintf("%q looks like a secret", path)
		}
	case float64:
		if named && passwordName.MatchString(path.String()) {
			return fmt.Sprintf("%q looks like a secret", path)
		}
	case []any:
		var previous string // As in a container's args.
		for i, item := range given {
			isSecret := named || strings.HasPrefix(previous, "-") && namesSecret(previous)
			if obstacle := obstacleAt(path.Index(i), item, isSecret); obstacle != "" {
				return obstacle
			}
			previous, _ = item.(string)
		}
	case map[string]any:
		variable, _ := given["name"].(string) // As in a container's env.
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if isPulumisKey(key) {
				return fmt.Sprintf("Pulumi keeps the key %q for itself", key)
			}
			if headers, _ := given[key].(map[string]any); len(headers) > 0 && headersName.MatchString(key) {
				return fmt.Sprintf("%q looks like a secret", path.Key(key))
			}
			isSecret := namesSecret(key) || named && !referenceName.MatchString(key) ||
				key == "value" && namesSecret(variable)
			if obstacle := obstacleAt(path.Key(key), given[key], isSecret); obstacle != "" {
				return obstacle
			}
		}
	}
	return ""
}

// isPulumisKey reports whether Pulumi may take a key for an internal one, or for the mark of a secret or an asset.
// https://github.com/pulumi/pulumi/blob/master/sdk/go/common/resource/sig/sig.go
func isPulumisKey(key string) bool {
	return strings.HasPrefix(key, "__") || key == "4dabf18193072939515e22adb298388d"
}
