package userdata

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func bootstrapIn(text string) Bootstrap {
	return ReadBootstrap(base64.StdEncoding.EncodeToString([]byte(text)))
}

func TestWhatIsRenderedIsReadBack(t *testing.T) {
	cluster := Cluster{
		Name: "prod", Endpoint: "https://a.example.com", CertificateAuthority: "Y2E=", ServiceRange: "172.20.0.0/16",
		SelfManaged: true,
	}
	for os, method := range map[spec.OperatingSystem]Method{
		spec.AL2023: ByNodeConfig, spec.Bottlerocket: ByBottlerocketTOML, spec.Windows: ByPowerShell,
	} {
		text, err := Render(os, spec.LaunchTemplateSettings{}, cluster)
		require.NoError(t, err)
		read := bootstrapIn(text)
		read.ServiceRange = "" // Bottlerocket has none.
		assert.Equal(t, Bootstrap{Method: method, Name: "prod", Endpoint: cluster.Endpoint,
			CertificateAuthority: "Y2E="}, read)
	}
}

func TestReadingTheUserDataOfOthers(t *testing.T) {
	const call, config = "#!/bin/bash\n/etc/eks/bootstrap.sh ", "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
	for text, want := range map[string]Bootstrap{
		"": {},
		"#!/bin/bash\naws eks update-kubeconfig --name prod\n# /etc/eks/bootstrap.sh prod": {},
		"#!/bin/bash\nnodeadm init -c file:///etc/node.yaml":                               {Opaque: true},
		call + "prod --apiserver-endpoint \\\n 'https://a'": {
			Method: ByScript, Name: "prod", Endpoint: "https://a",
		},
		"#!/bin/bash\nCA=Y2E=\n/etc/eks/bootstrap.sh --b64-cluster-ca $CA \"prod\"": {
			Method: ByScript, Name: "prod", CertificateAuthority: "Y2E=",
		},
		call + "$(cat /name) --apiserver-endpoint ${URL}": {Method: ByScript},
		call + "prod --kubelet-extra-args '--node-labels=k8s.io/a=b'": {
			Method: ByScript, Name: "prod", Faults: []string{"k8s.io/a: " + spec.KubeletLabelAdvice},
		},
		config + "spec: {cluster: {name: prod, cidr: 10.0.0.0/8}}": {
			Method: ByNodeConfig, Name: "prod", ServiceRange: "10.0.0.0/8",
			Missing: []string{"apiServerEndpoint", "certificateAuthority"},
		},
		"[settings.kubernetes]\ncluster-name = 'prod'\napi-server = 'a'": {
			Method: ByBottlerocketTOML, Name: "prod", Endpoint: "a", Missing: []string{"cluster-certificate"},
		},
	} {
		assert.Equal(t, want, bootstrapIn(text), text)
	}
	assert.NotEmpty(t, bootstrapIn(config+"spec: {kubelet: {flags: 3}}").Faults)
}

func FuzzReadBootstrap(f *testing.F) {
	f.Add("#!/bin/bash\nA=b\n/etc/eks/bootstrap.sh $A --b64-cluster-ca ${(")
	f.Add("Content-Type: multipart/mixed; boundary=a\n\n--a\nContent-Type: application/node.eks.aws\n\nspec: 1\n--a--")
	f.Fuzz(func(t *testing.T, text string) {
		if read := bootstrapIn(text); read.Method == NoMethod {
			assert.Empty(t, read.Name)
		}
	})
}
