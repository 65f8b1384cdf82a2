# Runs in the guest, and starts a cluster whose only node is the guest.
start() { systemd-run --quiet --unit "$1" -p Restart=always "$@"; }
mkdir -p /etc/kubernetes /etc/cni/net.d /root/.kube && cd /etc/kubernetes

# There is no kube-proxy, so the API server also listens on its service's address.
ip link add node type dummy
ip address add 192.0.2.1/24 dev node
ip address add 10.96.0.1/32 dev node
ip link set node up
touch /etc/resolv.conf

cat >/etc/cni/net.d/pods.conflist <<'END'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
END
# Like NVIDIA's runtime, the runtime nvidia adds NVML to a container.
ctr oci spec | sed 's|"mounts": \[|&{"destination": "/run/library", "source": "/share/nvml", "type": "bind", "options": ["bind", "ro"]},|' >nvidia.json
cat >/etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.test/pause:1"
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
nvidia = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}, base_runtime_spec = "/etc/kubernetes/nvidia.json"}
END
systemctl start containerd

openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
echo admin,admin,admin,system:masters >tokens
cat >/root/.kube/config <<'END'
clusters: [{name: test, cluster: {server: "https://192.0.2.1", certificate-authority: /etc/kubernetes/apiserver.crt}}]
users: [{name: admin, user: {token: admin}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
current-context: test
END
start etcd --data-dir /run/etcd
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$PWD" --secure-port 443 --advertise-address 192.0.2.1 \
  --service-cluster-ip-range 10.96.0.0/24 --token-auth-file "$PWD/tokens" --authorization-mode RBAC --allow-privileged \
  --service-account-issuer test --service-account-key-file "$PWD/accounts.key" --service-account-signing-key-file "$PWD/accounts.key" \
  --kubelet-preferred-address-types InternalIP
until curl -fsk -H 'Authorization: Bearer admin' https://192.0.2.1/readyz; do sleep 3; done

start kube-controller-manager --kubeconfig /root/.kube/config --leader-elect=false --secure-port 0 --root-ca-file "$PWD/apiserver.crt" \
  --controllers daemonset,deployment,replicaset,garbagecollector,serviceaccount,root-ca-cert-publisher,nodelifecycle --node-monitor-grace-period 1h
start kube-scheduler --kubeconfig /root/.kube/config --leader-elect=false --secure-port 0
start kubelet --kubeconfig /root/.kube/config --node-ip 192.0.2.1 --cgroup-driver systemd --housekeeping-interval 1m \
  --container-runtime-endpoint unix:///run/containerd/containerd.sock
until [ -S /var/lib/kubelet/device-plugins/kubelet.sock ]; do sleep 3; done
start deviceplugin GPU-simulated-1

echo '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"}' | kubectl create -f -
