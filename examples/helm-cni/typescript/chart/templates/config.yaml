apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  API_SERVER: {{ required "apiServer is required" .Values.apiServer | quote }}
  POD_CIDR: {{ .Values.podCidr | quote }}
