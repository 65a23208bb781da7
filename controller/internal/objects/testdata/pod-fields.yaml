# Every field of a Pod template, by its Go type. docs/workloads.md has the reasons.
#
#   passedOn  A member has it as the template does.
#   adapted   It is added to, moved to the anchor or, like most metadata, left out.
#   refused   A set refuses some of its values, such as the one given, and passes on the others.

PodTemplateSpec:
  adapted: [metadata, spec]
PodSpec:
  passedOn: [dnsPolicy, serviceAccountName, serviceAccount, automountServiceAccountToken, hostPID, hostIPC, shareProcessNamespace, securityContext,
    imagePullSecrets, hostname, subdomain, hostAliases, priority, dnsConfig, readinessGates, enableServiceLinks, preemptionPolicy, overhead,
    setHostnameAsFQDN, hostUsers, resourceClaims, hostnameOverride, evictionResponders]
  adapted: [volumes, initContainers, containers, terminationGracePeriodSeconds, nodeSelector, affinity, tolerations, topologySpreadConstraints,
    priorityClassName, schedulerName, schedulingGates]
  refused:
    ephemeralContainers: "ephemeralContainers: [{name: a}]"
    restartPolicy: "restartPolicy: Never"
    activeDeadlineSeconds: "activeDeadlineSeconds: 1"
    nodeName: "nodeName: a"
    hostNetwork: "hostNetwork: true"
    runtimeClassName: "runtimeClassName: kata-qemu"
    os: "os: {name: windows}"
    resources: "resources: {limits: {cpu: 1}}"
    schedulingGroup: "schedulingGroup: {}"
Container:
  passedOn: [name, image, command, args, workingDir, envFrom, resizePolicy, restartPolicy, restartPolicyRules, volumeMounts, volumeDevices,
    livenessProbe, readinessProbe, startupProbe, terminationMessagePath, terminationMessagePolicy, imagePullPolicy, securityContext, stdin, stdinOnce,
    tty]
  adapted: [env, resources, lifecycle, ports]
ResourceRequirements:
  passedOn: [claims]
  adapted: [requests]
  refused:
    limits: "containers: [{name: a, resources: {limits: {hugepages-2Mi: 2Mi}}}]"
VolumeSource:
  passedOn: [gitRepo, secret, nfs, glusterfs, flexVolume, cinder, cephfs, flocker, fc, azureFile, configMap, vsphereVolume, quobyte, azureDisk,
    photonPersistentDisk, portworxVolume, scaleIO, storageos, ephemeral, image]
  adapted: [emptyDir, downwardAPI, projected]
  refused:
    persistentVolumeClaim: "volumes: [{name: a, persistentVolumeClaim: {claimName: one-pod}}]"
    awsElasticBlockStore: "volumes: [{name: a, awsElasticBlockStore: {}}]"
    gcePersistentDisk: "volumes: [{name: a, gcePersistentDisk: {}}]"
    iscsi: "volumes: [{name: a, iscsi: {}}]"
    rbd: "volumes: [{name: a, rbd: {}}]"
    csi: "volumes: [{name: a, csi: {driver: csi.spiffe.io}}]"
    hostPath: "volumes: [{name: a, hostPath: {path: /run/spire/sockets}}]"
ObjectMeta:
  adapted: [name, generateName, namespace, selfLink, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp,
    deletionGracePeriodSeconds, labels, annotations, ownerReferences, finalizers, managedFields]
OwnerReference:
  adapted: [apiVersion, kind, name, uid, controller, blockOwnerDeletion]
ManagedFieldsEntry:
  adapted: [manager, operation, apiVersion, time, fieldsType, fieldsV1, subresource]
Affinity:
  adapted: [nodeAffinity, podAffinity, podAntiAffinity]
NodeAffinity:
  adapted: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
PodAffinity:
  adapted: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
PodAntiAffinity:
  adapted: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
PodAffinityTerm:
  passedOn: [namespaces, topologyKey, namespaceSelector]
  adapted: [labelSelector, matchLabelKeys, mismatchLabelKeys]
TopologySpreadConstraint:
  passedOn: [maxSkew, topologyKey, whenUnsatisfiable, minDomains, nodeAffinityPolicy, nodeTaintsPolicy]
  adapted: [labelSelector, matchLabelKeys]
NodeSelector:
  adapted: [nodeSelectorTerms]
EnvVarSource:
  passedOn: [fieldRef, configMapKeyRef, secretKeyRef, fileKeyRef]
  adapted: [resourceFieldRef]
DownwardAPIVolumeFile:
  passedOn: [path, fieldRef, mode, user]
  adapted: [resourceFieldRef]
Lifecycle:
  passedOn: [postStart, stopSignal]
  adapted: [preStop]
ContainerPort:
  passedOn: [name, containerPort, protocol, hostIP]
  refused:
    hostPort: "initContainers: [{name: a, ports: [{hostPort: 80}]}]"

AWSElasticBlockStoreVolumeSource: {passedOn: [volumeID, fsType, partition, readOnly]}
AppArmorProfile: {passedOn: [type, localhostProfile]}
AzureDiskVolumeSource: {passedOn: [diskName, diskURI, cachingMode, fsType, readOnly, kind]}
AzureFileVolumeSource: {passedOn: [secretName, shareName, readOnly]}
CSIVolumeSource: {passedOn: [driver, readOnly, fsType, volumeAttributes, nodePublishSecretRef]}
Capabilities: {passedOn: [add, drop]}
CephFSVolumeSource: {passedOn: [monitors, path, user, secretFile, secretRef, readOnly]}
CinderVolumeSource: {passedOn: [volumeID, fsType, readOnly, secretRef]}
ClusterTrustBundleProjection: {passedOn: [name, signerName, labelSelector, optional, path, user]}
ConfigMapEnvSource: {passedOn: [optional]}
ConfigMapKeySelector: {passedOn: [key, optional]}
ConfigMapProjection: {passedOn: [items, optional]}
ConfigMapVolumeSource: {passedOn: [items, defaultMode, optional, defaultUser]}
ContainerResizePolicy: {passedOn: [resourceName, restartPolicy]}
ContainerRestartRule: {passedOn: [action, exitCodes]}
ContainerRestartRuleOnExitCodes: {passedOn: [operator, values]}
DownwardAPIProjection: {passedOn: [items]}
DownwardAPIVolumeSource: {passedOn: [items, defaultMode, defaultUser]}
EmptyDirVolumeSource: {passedOn: [medium, sizeLimit, mode]}
EnvFromSource: {passedOn: [prefix, configMapRef, secretRef]}
EnvVar: {passedOn: [name, value, valueFrom]}
EphemeralContainer: {passedOn: [targetContainerName]}
EphemeralContainerCommon: {passedOn: [name, image, command, args, workingDir, ports, envFrom, env, resources, resizePolicy, restartPolicy,
  restartPolicyRules, volumeMounts, volumeDevices, livenessProbe, readinessProbe, startupProbe, lifecycle, terminationMessagePath,
  terminationMessagePolicy, imagePullPolicy, securityContext, stdin, stdinOnce, tty]}
EphemeralVolumeSource: {passedOn: [volumeClaimTemplate]}
EvictionResponder: {passedOn: [name, priority]}
ExecAction: {passedOn: [command]}
FCVolumeSource: {passedOn: [targetWWNs, lun, fsType, readOnly, wwids]}
FileKeySelector: {passedOn: [volumeName, path, key, optional]}
FlexVolumeSource: {passedOn: [driver, fsType, secretRef, readOnly, options]}
FlockerVolumeSource: {passedOn: [datasetName, datasetUUID]}
GCEPersistentDiskVolumeSource: {passedOn: [pdName, fsType, partition, readOnly]}
GRPCAction: {passedOn: [port, service, mode]}
GitRepoVolumeSource: {passedOn: [repository, revision, directory]}
GlusterfsVolumeSource: {passedOn: [endpoints, path, readOnly]}
HTTPGetAction: {passedOn: [path, port, host, scheme, httpHeaders, protocol]}
HTTPHeader: {passedOn: [name, value]}
HostAlias: {passedOn: [ip, hostnames]}
HostPathVolumeSource: {passedOn: [path, type]}
ISCSIVolumeSource: {passedOn: [targetPortal, iqn, lun, iscsiInterface, fsType, readOnly, portals, chapAuthDiscovery, chapAuthSession, secretRef,
  initiatorName]}
ImageVolumeSource: {passedOn: [reference, pullPolicy]}
KeyToPath: {passedOn: [key, path, mode, user]}
LabelSelector: {passedOn: [matchLabels, matchExpressions]}
LabelSelectorRequirement: {passedOn: [key, operator, values]}
LifecycleHandler: {passedOn: [exec, httpGet, tcpSocket, sleep]}
LocalObjectReference: {passedOn: [name]}
NFSVolumeSource: {passedOn: [server, path, readOnly]}
NodeSelectorRequirement: {passedOn: [key, operator, values]}
NodeSelectorTerm: {passedOn: [matchExpressions, matchFields]}
ObjectFieldSelector: {passedOn: [apiVersion, fieldPath]}
PersistentVolumeClaimSpec: {passedOn: [accessModes, selector, resources, volumeName, storageClassName, volumeMode, dataSource, dataSourceRef,
  volumeAttributesClassName]}
PersistentVolumeClaimTemplate: {passedOn: [metadata, spec]}
PersistentVolumeClaimVolumeSource: {passedOn: [claimName, readOnly]}
PhotonPersistentDiskVolumeSource: {passedOn: [pdID, fsType]}
PodCertificateProjection: {passedOn: [signerName, keyType, maxExpirationSeconds, credentialBundlePath, keyPath, certificateChainPath, userAnnotations,
  user]}
PodDNSConfig: {passedOn: [nameservers, searches, options]}
PodDNSConfigOption: {passedOn: [name, value]}
PodOS: {passedOn: [name]}
PodReadinessGate: {passedOn: [conditionType]}
PodResourceClaim: {passedOn: [name, resourceClaimName, resourceClaimTemplateName]}
PodSchedulingGate: {passedOn: [name]}
PodSchedulingGroup: {passedOn: [podGroupName]}
PodSecurityContext: {passedOn: [seLinuxOptions, windowsOptions, runAsUser, runAsGroup, runAsNonRoot, supplementalGroups, supplementalGroupsPolicy,
  fsGroup, sysctls, fsGroupChangePolicy, seccompProfile, appArmorProfile, seLinuxChangePolicy]}
PortworxVolumeSource: {passedOn: [volumeID, fsType, readOnly]}
PreferredSchedulingTerm: {passedOn: [weight, preference]}
Probe: {passedOn: [initialDelaySeconds, timeoutSeconds, periodSeconds, successThreshold, failureThreshold, terminationGracePeriodSeconds]}
ProbeHandler: {passedOn: [exec, httpGet, tcpSocket, grpc]}
ProjectedVolumeSource: {passedOn: [sources, defaultMode, defaultUser]}
QuobyteVolumeSource: {passedOn: [registry, volume, readOnly, user, group, tenant]}
RBDVolumeSource: {passedOn: [monitors, image, fsType, pool, user, keyring, secretRef, readOnly]}
ResourceClaim: {passedOn: [name, request]}
ResourceFieldSelector: {passedOn: [containerName, resource, divisor]}
SELinuxOptions: {passedOn: [user, role, type, level]}
ScaleIOVolumeSource: {passedOn: [gateway, system, secretRef, sslEnabled, protectionDomain, storagePool, storageMode, volumeName, fsType, readOnly]}
SeccompProfile: {passedOn: [type, localhostProfile]}
SecretEnvSource: {passedOn: [optional]}
SecretKeySelector: {passedOn: [key, optional]}
SecretProjection: {passedOn: [items, optional]}
SecretVolumeSource: {passedOn: [secretName, items, defaultMode, optional, defaultUser]}
SecurityContext: {passedOn: [capabilities, privileged, seLinuxOptions, windowsOptions, runAsUser, runAsGroup, runAsNonRoot, readOnlyRootFilesystem,
  allowPrivilegeEscalation, procMount, seccompProfile, appArmorProfile]}
ServiceAccountTokenProjection: {passedOn: [audience, expirationSeconds, path, user]}
SleepAction: {passedOn: [seconds]}
StorageOSVolumeSource: {passedOn: [volumeName, volumeNamespace, fsType, readOnly, secretRef]}
Sysctl: {passedOn: [name, value]}
TCPSocketAction: {passedOn: [port, host]}
Toleration: {passedOn: [key, operator, value, effect, tolerationSeconds]}
TypedLocalObjectReference: {passedOn: [apiGroup, kind, name]}
TypedObjectReference: {passedOn: [apiGroup, kind, name, namespace]}
Volume: {passedOn: [name]}
VolumeDevice: {passedOn: [name, devicePath]}
VolumeMount: {passedOn: [name, readOnly, recursiveReadOnly, mountPath, subPath, mountPropagation, subPathExpr, bindMountOptions]}
VolumeProjection: {passedOn: [secret, downwardAPI, configMap, serviceAccountToken, clusterTrustBundle, podCertificate]}
VolumeResourceRequirements: {passedOn: [limits, requests]}
VsphereVirtualDiskVolumeSource: {passedOn: [volumePath, fsType, storagePolicyName, storagePolicyID]}
WeightedPodAffinityTerm: {passedOn: [weight, podAffinityTerm]}
WindowsSecurityContextOptions: {passedOn: [gmsaCredentialSpecName, gmsaCredentialSpec, runAsUserName, hostProcess]}
