# The URL of the API server.
apiServer: ""
podCidr: 100.64.0.0/16
images:
  agent: cni.example/agent:0.1.0
  operator: cni.example/operator:0.1.0
