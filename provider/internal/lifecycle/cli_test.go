package lifecycle

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// engineOfVersion answers with Pulumi's own check, unless it has an error to give.
type engineOfVersion struct {
	rpc.EngineClient
	version string
	err     error
	logged  []string
}

func (e *engineOfVersion) RequirePulumiVersion(
	_ context.Context, req *rpc.RequirePulumiVersionRequest, _ ...grpc.CallOption,
) (*rpc.RequirePulumiVersionResponse, error) {
	if e.err != nil {
		return nil, e.err
	}
	return nil, plugin.ValidatePulumiVersionRange(req.GetPulumiVersionRange(), e.version)
}

func (e *engineOfVersion) Log(_ context.Context, req *rpc.LogRequest, _ ...grpc.CallOption) (*emptypb.Empty, error) {
	e.logged = append(e.logged, req.GetMessage())
	return nil, nil
}

func TestOnlyAnOldCLIGetsAWarning(t *testing.T) {
	for engine, warnings := range map[*engineOfVersion]int{
		{version: "3.230.0"}: 1,
		{version: OldestCLI}: 0,
		{err: status.Error(codes.Unimplemented, "unknown method")}: 1,
		{err: errors.New("connection closed")}:                     0,
	} {
		warnOfOldCLI(t.Context(), engine)
		assert.Len(t, engine.logged, warnings, "%s %v", engine.version, engine.err)
	}
}

func TestThePluginProjectAsksForTheOldestCLI(t *testing.T) {
	project, err := workspace.LoadPluginProject("../../../PulumiPlugin.yaml")
	require.NoError(t, err)
	assert.Equal(t, ">="+OldestCLI, project.RequiredPulumiVersion)
}

func TestTheCLIIsLookedForAboveALanguageHost(t *testing.T) {
	for name, isHost := range map[string]bool{"/opt/pulumi-language-go": true, "/opt/pulumi": false} {
		parent := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
		parent.Args[0] = name
		_, err := parent.StdinPipe()
		require.NoError(t, err)
		started, err := parent.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, parent.Start())
		t.Cleanup(func() { _ = parent.Wait() })
		_, err = started.Read(make([]byte, 1))
		require.NoError(t, err)

		want := parent.Process.Pid
		if isHost {
			want = os.Getpid()
		}
		assert.EqualValues(t, want, pastLanguageHost(int32(parent.Process.Pid)).Pid, name)
	}
}
