{{/* The URL of the "store" or the "witness", or nothing if a Secret holds it or there is none. It takes (list $ ROLE). */}}
{{- define "firn.url" -}}
{{- $root := first . -}}
{{- $role := last . -}}
{{- $store := get $root.Values $role | default dict -}}
{{- $url := $store.url | default "" | trim -}}
{{- $password := ($store.passwordSecret).name -}}
{{- if and $store.none (or $url $store.urlSecret.name) -}}
  {{- fail "witness.none means no witness; leave out witness.url and witness.urlSecret" -}}
{{- end -}}
{{- if ($store.urlSecret).name -}}
  {{- if or $url $password -}}
    {{- fail (printf "%[1]s.urlSecret holds the whole URL; leave out %[1]s.url and %[1]s.passwordSecret" $role) -}}
  {{- end -}}
{{- else -}}
  {{- $wantsLeases := eq $role "store" -}}
  {{- if and (eq $role "witness") (not $store.none) -}}
    {{- /* A cluster's Leases are all restored together, so they cannot vouch for each other. */ -}}
    {{- $wantsLeases = not (hasPrefix "kubernetes:" (include "firn.url" (list $root "store") | lower)) -}}
  {{- end -}}
  {{- if and (not $url) $wantsLeases -}}
    {{- $url = printf "kubernetes://%s" $root.Release.Namespace -}}
  {{- end -}}
  {{- if hasPrefix "local:" (lower $url) -}}
    {{- fail (printf "%s.url cannot be local: each pod would have a store of its own, and they would issue the same IDs" $role) -}}
  {{- end -}}
  {{- if regexMatch "(?i)://[^@]*:[^@]+@|[?&]password=" $url -}}
    {{- fail (printf "%[1]s.url holds a password, which anyone who reads the Deployment would see; use %[1]s.passwordSecret or %[1]s.urlSecret" $role) -}}
  {{- end -}}
  {{- if and $store.filesSecret (not $url) -}}
    {{- fail (printf "%[1]s.filesSecret needs %[1]s.url or %[1]s.urlSecret" $role) -}}
  {{- end -}}
  {{- $url -}}
  {{- if $password -}}
    {{- if or (not $url) (hasPrefix "kubernetes:" (lower $url)) -}}
      {{- fail (printf "%[1]s.passwordSecret needs a %[1]s.url that takes a password" $role) -}}
    {{- end -}}
    {{- contains "?" $url | ternary "&" "?" }}password_file=/etc/firn/{{ $role }}-password/password
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A JSON array of the namespaces in which the pod's own account keeps Leases. */}}
{{- define "firn.leaseNamespaces" -}}
{{- $namespaces := list -}}
{{- range $role := list "store" "witness" -}}
  {{- $url := include "firn.url" (list $ $role) | lower -}}
  {{- if and (hasPrefix "kubernetes://" $url) (not (contains "kubeconfig=" $url)) -}}
    {{- $namespace := trimPrefix "kubernetes://" $url | regexFind "^[^/?]*" | required (printf "%s.url names no namespace; write kubernetes://NAMESPACE" $role) -}}
    {{- if has $namespace $namespaces -}}
      {{- fail (printf "the store and the witness are both the Leases of %s; set store.url or witness.url to another store" $namespace) -}}
    {{- end -}}
    {{- $namespaces = append $namespaces $namespace -}}
  {{- end -}}
{{- end -}}
{{- toJson $namespaces -}}
{{- end -}}
