---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: polypodsets.polypod.io
spec:
  group: polypod.io
  names:
    categories:
    - all
    kind: PolyPodSet
    listKind: PolyPodSetList
    plural: polypodsets
    shortNames:
    - pps
    singular: polypodset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.availableReplicas
      name: Available
      type: integer
    - jsonPath: .status.users
      name: Users
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PolyPodSet runs an application in several replicas, each a PolyPod. An edit of
          a template is released inside what those have reserved, in steps that all
          replicas take together.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              SetSpec is the desired state of a PolyPodSet. A measured set has a template, as a
              Deployment does. A declared set has versions and a budget instead.
            properties:
              anchor:
                description: |-
                  Anchor has the scheduling constraints of each replica's anchor Pod, which
                  reserves the budget on a node. Replicas prefer different nodes, unless this
                  has a Pod affinity, anti-affinity or spread constraint of its own. Changing
                  it replaces the replicas, one at a time.
                properties:
                  affinity:
                    description: Affinity is the anchor's, as in any Pod.
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for
                          the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node matches the corresponding matchExpressions; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: |-
                                An empty preferred scheduling term matches all objects with implicit weight 0
                                (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                              properties:
                                preference:
                                  description: A node selector term, associated with
                                    the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements
                                        by node's labels.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      description: A list of node selector requirements
                                        by node's fields.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                weight:
                                  description: Weight associated with matching the
                                    corresponding nodeSelectorTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to an update), the system
                              may or may not try to eventually evict the pod from its node.
                            properties:
                              nodeSelectorTerms:
                                description: Required. A list of node selector terms.
                                  The terms are ORed.
                                items:
                                  description: |-
                                    A null or empty node selector term matches no objects. The requirements of
                                    them are ANDed.
                                    The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements
                                        by node's labels.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      description: A list of node selector requirements
                                        by node's fields.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-map-type: atomic
                        type: object
                      podAffinity:
                        description: Describes pod affinity scheduling rules (e.g.
                          co-locate this pod in the same node, zone, etc. as some
                          other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node has pods which matches the corresponding podAffinityTerm; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm
                                fields are added per-node to find the most preferred
                                node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated
                                    with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: |-
                                        A label query over a set of resources, in this case pods.
                                        If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      description: |-
                                        MatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                        Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      description: |-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                        Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      description: |-
                                        A label query over the set of namespaces that the term applies to.
                                        The term is applied to the union of the namespaces selected by this field
                                        and the ones listed in the namespaces field.
                                        null selector and null or empty namespaces list means "this pod's namespace".
                                        An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      description: |-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field
                                        and the ones selected by namespaceSelector.
                                        null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      description: |-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                        the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                        whose value of the label with key topologyKey matches that of any node on which any of the
                                        selected pods is running.
                                        Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: |-
                                    weight associated with matching the corresponding podAffinityTerm,
                                    in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to a pod label update), the
                              system may or may not try to eventually evict the pod from its node.
                              When there are multiple elements, the lists of nodes corresponding to each
                              podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: |-
                                Defines a set of pods (namely those matching the labelSelector
                                relative to the given namespace(s)) that this pod should be
                                co-located (affinity) or not co-located (anti-affinity) with,
                                where co-located is defined as running on a node whose value of
                                the label with key <topologyKey> matches that of any node on which
                                a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      podAntiAffinity:
                        description: Describes pod anti-affinity scheduling rules
                          (e.g. avoid putting this pod in the same node, zone, etc.
                          as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the anti-affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling anti-affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and subtracting
                              "weight" from the sum if the node has pods which matches the corresponding podAffinityTerm; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm
                                fields are added per-node to find the most preferred
                                node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated
                                    with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: |-
                                        A label query over a set of resources, in this case pods.
                                        If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      description: |-
                                        MatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                        Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      description: |-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                        Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      description: |-
                                        A label query over the set of namespaces that the term applies to.
                                        The term is applied to the union of the namespaces selected by this field
                                        and the ones listed in the namespaces field.
                                        null selector and null or empty namespaces list means "this pod's namespace".
                                        An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      description: |-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field
                                        and the ones selected by namespaceSelector.
                                        null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      description: |-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                        the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                        whose value of the label with key topologyKey matches that of any node on which any of the
                                        selected pods is running.
                                        Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: |-
                                    weight associated with matching the corresponding podAffinityTerm,
                                    in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the anti-affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the anti-affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to a pod label update), the
                              system may or may not try to eventually evict the pod from its node.
                              When there are multiple elements, the lists of nodes corresponding to each
                              podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: |-
                                Defines a set of pods (namely those matching the labelSelector
                                relative to the given namespace(s)) that this pod should be
                                co-located (affinity) or not co-located (anti-affinity) with,
                                where co-located is defined as running on a node whose value of
                                the label with key <topologyKey> matches that of any node on which
                                a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations are added to the anchor, as to keep an
                      injector's sidecar out of it.
                    type: object
                  claims:
                    description: Claims are PersistentVolumeClaims whose volumes its
                      node must be able to reach.
                    items:
                      type: string
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are added to the anchor, for the constraints
                      to select.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector has labels that the node must have.
                    type: object
                  priorityClassName:
                    description: PriorityClassName takes the place of the templates'
                      for the anchor.
                    type: string
                  schedulerName:
                    description: SchedulerName takes the place of the templates' for
                      the anchor.
                    type: string
                  tolerations:
                    description: Tolerations are the anchor's, as in any Pod.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                  topologySpreadConstraints:
                    description: TopologySpreadConstraints are the anchor's, as in
                      any Pod.
                    items:
                      description: TopologySpreadConstraint specifies how to spread
                        matching pods among the given topology.
                      properties:
                        labelSelector:
                          description: |-
                            LabelSelector is used to find matching pods.
                            Pods that match this label selector are counted to determine the number of pods
                            in their corresponding topology domain.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          description: |-
                            MatchLabelKeys is a set of pod label keys to select the pods over which
                            spreading will be calculated. The keys are used to lookup values from the
                            incoming pod labels, those key-value labels are ANDed with labelSelector
                            to select the group of existing pods over which spreading will be calculated
                            for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                            MatchLabelKeys cannot be set when LabelSelector isn't set.
                            Keys that don't exist in the incoming pod labels will
                            be ignored. A null or empty list means only match against labelSelector.

                            This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          description: |-
                            MaxSkew describes the degree to which pods may be unevenly distributed.
                            When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference
                            between the number of matching pods in the target topology and the global minimum.
                            The global minimum is the minimum number of matching pods in an eligible domain
                            or zero if the number of eligible domains is less than MinDomains.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 2/2/1:
                            In this case, the global minimum is 1.
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |   P   |
                            - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2;
                            scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2)
                            violate MaxSkew(1).
                            - if MaxSkew is 2, incoming pod can be scheduled onto any zone.
                            When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence
                            to topologies that satisfy it.
                            It's a required field. Default value is 1 and 0 is not allowed.
                          format: int32
                          type: integer
                        minDomains:
                          description: |-
                            MinDomains indicates a minimum number of eligible domains.
                            When the number of eligible domains with matching topology keys is less than minDomains,
                            Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed.
                            And when the number of eligible domains with matching topology keys equals or greater than minDomains,
                            this value has no effect on scheduling.
                            As a result, when the number of eligible domains is less than minDomains,
                            scheduler won't schedule more than maxSkew Pods to those domains.
                            If value is nil, the constraint behaves as if MinDomains is equal to 1.
                            Valid values are integers greater than 0.
                            When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                            For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same
                            labelSelector spread as 2/2/2:
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |  P P  |
                            The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0.
                            In this situation, new pod with the same labelSelector cannot be scheduled,
                            because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones,
                            it will violate MaxSkew.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: |-
                            NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector
                            when calculating pod topology spread skew. Options are:
                            - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations.
                            - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                            If this value is nil, the behavior is equivalent to the Honor policy.
                          type: string
                        nodeTaintsPolicy:
                          description: |-
                            NodeTaintsPolicy indicates how we will treat node taints when calculating
                            pod topology spread skew. Options are:
                            - Honor: nodes without taints, along with tainted nodes for which the incoming pod
                            has a toleration, are included.
                            - Ignore: node taints are ignored. All nodes are included.

                            If this value is nil, the behavior is equivalent to the Ignore policy.
                          type: string
                        topologyKey:
                          description: |-
                            TopologyKey is the key of node labels. Nodes that have a label with this key
                            and identical values are considered to be in the same topology.
                            We consider each <key, value> as a "bucket", and try to put balanced number
                            of pods into each bucket.
                            We define a domain as a particular instance of a topology.
                            Also, we define an eligible domain as a domain whose nodes meet the requirements of
                            nodeAffinityPolicy and nodeTaintsPolicy.
                            e.g. If TopologyKey is "kubernetes.io/hostname", each Node is a domain of that topology.
                            And, if TopologyKey is "topology.kubernetes.io/zone", each zone is a domain of that topology.
                            It's a required field.
                          type: string
                        whenUnsatisfiable:
                          description: |-
                            WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy
                            the spread constraint.
                            - DoNotSchedule (default) tells the scheduler not to schedule it.
                            - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                              but giving higher precedence to topologies that would help reduce the
                              skew.
                            A constraint is considered "Unsatisfiable" for an incoming pod
                            if and only if every possible node assignment for that pod would violate
                            "MaxSkew" on some topology.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 3/1/1:
                            | zone1 | zone2 | zone3 |
                            | P P P |   P   |   P   |
                            If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled
                            to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies
                            MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler
                            won't make it *more* imbalanced.
                            It's a required field.
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                type: object
              budget:
                description: |-
                  Budget is the CPU and memory limit of each replica of a declared set, during a release too.
                  A change resizes the replicas in place, and replaces any that cannot be resized.
                properties:
                  cpu:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-validations:
                - message: give both cpu and memory
                  rule: has(self.memory)
              checks:
                description: |-
                  Checks says how each step's destination is judged. If it is given, even as {},
                  steps start at one user and at most double.
                properties:
                  metrics:
                    description: |-
                      Metrics are read at the end of that time, from the Prometheus that PolyPod's
                      chart names. All must be within their bounds.
                    items:
                      description: |-
                        Metric is a PromQL query that gives one number, and the bounds of a good one. Any
                        other answer holds the release.
                      properties:
                        max:
                          description: Max is the greatest value that passes.
                          type: number
                        min:
                          description: Min is the least value that passes.
                          type: number
                        name:
                          description: Name identifies the metric in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        query:
                          description: |-
                            Query may use $window, which is checks.seconds as a duration, and between
                            quotes $namespace, $set, and the destination's $revision and $service.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - name
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: give min, max or both
                        rule: has(self.min) || has(self.max)
                      - message: min is above max, so no value could pass
                        rule: '!has(self.min) || !has(self.max) || double(self.min)
                          <= double(self.max)'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  onFailure:
                    description: |-
                      OnFailure is Rollback, the default, or Hold, which leaves the step open until
                      "polypod promote", "polypod retry" or an edit.
                    enum:
                    - Rollback
                    - Hold
                    type: string
                  seconds:
                    description: |-
                      Seconds is how long to watch the destination. The default is 10, or 60 if there
                      are metrics. The time starts with the source's drain, or with metrics, after that.
                    format: int32
                    maximum: 86400
                    minimum: 1
                    type: integer
                type: object
              cpuLending:
                description: |-
                  CPULending says whether a revision may use the CPU that the others in its
                  replica leave idle. Its own size is guaranteed either way. The default is Idle.
                enum:
                - Never
                - Idle
                type: string
              handover:
                description: |-
                  Handover is how each step's users are moved from one revision to another.
                  With no route, routeRefs, webhook or manual, a release switches the Services
                  that select the set's Pods in a single step.
                properties:
                  drainSeconds:
                    description: |-
                      DrainSeconds is how long the source keeps its size after the users have
                      moved, so that the change reaches every proxy and open requests can finish.
                      A replica that is taken out of the Services runs on as long. The default is 10.
                    format: int32
                    maximum: 86400
                    minimum: 0
                    type: integer
                  manual:
                    description: Manual makes each step wait for "polypod approve".
                    type: boolean
                  route:
                    description: |-
                      Route has the set make and keep a Gateway API route, which weighs the revisions
                      by their users, and one more for each tenant that has host names.
                    properties:
                      allowMoreRoutes:
                        description: |-
                          AllowMoreRoutes lets the set make further routes for the tenants that one route
                          cannot hold. A policy that names the route does not apply to those.
                        type: boolean
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are given to each of the set's routes.
                        maxProperties: 32
                        type: object
                      filters:
                        description: Filters are Gateway API's. Every rule of each
                          of the set's routes has them.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      hostnames:
                        description: Hostnames limits the route to requests for these
                          hosts.
                        items:
                          maxLength: 253
                          pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 16
                        type: array
                      kind:
                        description: Kind is HTTPRoute, the default, or GRPCRoute.
                        enum:
                        - HTTPRoute
                        - GRPCRoute
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are given to each of the set's routes,
                          as for a policy that selects by label.
                        maxProperties: 32
                        type: object
                      name:
                        description: Name defaults to the set's.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      parentRefs:
                        description: ParentRefs are the Gateways to attach to. A step
                          waits until all have accepted the route.
                        items:
                          description: ParentRef is a parent of a route, with the
                            fields that it has in Gateway API.
                          properties:
                            group:
                              description: Group defaults to gateway.networking.k8s.io.
                              maxLength: 253
                              type: string
                            kind:
                              description: Kind defaults to Gateway.
                              maxLength: 63
                              type: string
                            name:
                              description: Name is the Gateway's.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              description: Namespace defaults to the set's. A Gateway
                                in another must allow the set's routes.
                              maxLength: 63
                              type: string
                            port:
                              description: Port picks the listeners on one port.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            sectionName:
                              description: SectionName picks one listener by its name.
                              maxLength: 253
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      paths:
                        description: Paths limits an HTTPRoute to requests whose paths
                          have one of these prefixes.
                        items:
                          maxLength: 1024
                          pattern: ^/
                          type: string
                        maxItems: 64
                        type: array
                      port:
                        description: |-
                          Port is the containerPort that gets the requests. Every template must list
                          it. The default is a template's first TCP port.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      tenantHeader:
                        description: |-
                          TenantHeader is the request header that has the name of a tenant with no
                          hostnames of its own.
                        maxLength: 256
                        pattern: ^[-A-Za-z0-9_.]+$
                        type: string
                    required:
                    - parentRefs
                    type: object
                    x-kubernetes-validations:
                    - message: only an HTTPRoute has paths
                      rule: '!has(self.paths) || !has(self.kind) || self.kind == ''HTTPRoute'''
                  routeRefs:
                    description: |-
                      RouteRefs are routes of your own, in the set's namespace. While a release lasts,
                      the set weighs their backends that name its Services, and changes nothing else.
                      Only a measured set can have them.
                    items:
                      description: RouteRef names a Gateway API route in the set's
                        namespace.
                      properties:
                        kind:
                          description: Kind is HTTPRoute, the default, or GRPCRoute.
                          enum:
                          - HTTPRoute
                          - GRPCRoute
                          type: string
                        name:
                          description: Name is the route's.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  services:
                    description: |-
                      Services are Services of your own that the set is to steer, even if they also
                      select another workload. It finds the others by itself. A declared set that
                      lists some makes no Service of its own name.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  tenantHeader:
                    description: TenantHeader is the request header by which those
                      routes tell the tenants apart.
                    maxLength: 256
                    pattern: ^[-A-Za-z0-9_.]+$
                    type: string
                  webhook:
                    description: Webhook is asked to move each step's users.
                    properties:
                      path:
                        description: Path is that of the request's URL.
                        pattern: ^/
                        type: string
                      port:
                        description: Port defaults to the Service's first.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      service:
                        description: Service is its name. It must have a selector.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - service
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either webhook or manual
                  rule: '!(has(self.webhook) && has(self.manual) && self.manual)'
                - message: give either route or routeRefs
                  rule: '!(has(self.route) && has(self.routeRefs))'
                - fieldPath: .tenantHeader
                  message: this goes with routeRefs; the set's own route has route.tenantHeader
                  rule: has(self.routeRefs) || !has(self.tenantHeader)
              minReadySeconds:
                description: MinReadySeconds is how long a new Pod must have been
                  Ready before users move to it.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              paused:
                description: |-
                  Paused stops a release after the step in progress. No revision's user count
                  changes until it is unset. A measured set starts no new revision meanwhile, and a
                  declared set starts it with no users.
                type: boolean
              preStopSeconds:
                description: |-
                  PreStopSeconds is how long a revision's Pod keeps serving after it is deleted,
                  so that its endpoints drain. The default is 15, and for a measured set 0.
                format: int64
                maximum: 3600
                minimum: 0
                type: integer
              progressDeadlineSeconds:
                description: |-
                  ProgressDeadlineSeconds is how long a step may stay in one phase, or the set
                  stay unready between steps, before the Stalled condition is set. A replica
                  that lags behind the others for half as long is replaced. An eviction is
                  held for as long, and a revision has a tenth of it to give its memory back.
                  The default is 300, and for a measured set 600.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              replicas:
                default: 1
                description: |-
                  Replicas is how many PolyPods run the application. Each runs every revision
                  at the same counts, and a revision's Service spreads requests over them all.
                format: int32
                maximum: 500
                minimum: 0
                type: integer
              reserveStep:
                description: |-
                  ReserveStep keeps headroom for a release: users are added only while a step
                  that moves this many users would still fit in the budget.
                format: int64
                maximum: 1000000
                minimum: 0
                type: integer
              resize:
                description: |-
                  Resize is how a revision's CPU and memory limits change: InPlace resizes the
                  running container, and Restart replaces its Pod. The default is InPlace.
                enum:
                - InPlace
                - Restart
                type: string
              revisionHistoryLimit:
                description: |-
                  RevisionHistoryLimit is how many earlier revisions are kept for "polypod undo".
                  The default is 10.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              selector:
                description: Selector must match the template's labels, as in a Deployment.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              sharedFiles:
                description: |-
                  SharedFiles are globs of further files whose page cache counts against
                  sharedMemory, besides the entry point's libraries. Each is an absolute path
                  in the image, such as /usr/lib/*.so.
                items:
                  maxLength: 1024
                  pattern: ^(/([^/.][^/]*|\.[^/.][^/]*|\.\.[^/]+))+$
                  type: string
                maxItems: 64
                type: array
              sharedMemory:
                description: |-
                  SharedMemory is the part of budget.memory that is reserved for the page
                  cache of libraries that the revisions have in common.
                maxLength: 40
                pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                x-kubernetes-int-or-string: true
              steps:
                description: |-
                  Steps lists how many users each step of a release moves from an older
                  revision to a newer. A rollback after a failed check takes them in reverse. The default
                  is the fewest steps that fit in the budget. A set with tenants cannot have this.
                items:
                  format: int64
                  maximum: 1000000
                  minimum: 1
                  type: integer
                maxItems: 10000
                type: array
              strategy:
                description: |-
                  Strategy is a Deployment's. Its figures have no effect, as all replicas take
                  each step together.
                properties:
                  rollingUpdate:
                    description: RollingUpdate has the fields of a Deployment's.
                    properties:
                      maxSurge:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          MaxSurge may not be 0 if the template mounts a writable claim, as that says
                          that two Pods must not write the claim at once.
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxUnavailable has no effect, as a release takes
                          no replica out.
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    description: Type must be RollingUpdate, if it is given.
                    enum:
                    - RollingUpdate
                    - Recreate
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .type
                  message: Recreate never runs two revisions at once, and a set does;
                    remove it if that is safe
                  rule: '!has(self.type) || self.type != ''Recreate'''
              template:
                description: |-
                  Template is a measured set's Pod template, with ordinary resources. Each replica
                  reserves its requests, and each revision has its limits. Any edit makes a new
                  revision, which is released inside that reservation if what both use fits there.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tenants:
                description: |-
                  Tenants are the users that have names. Each adds to its version's count, and
                  moves whole and in its own window. They need a route, a webhook or a manual
                  handover. A set can have 1,000.
                items:
                  description: Tenant is a named group of users. It is always on one
                    revision, and moves whole.
                  properties:
                    hostnames:
                      description: |-
                        Hostnames are the hosts whose requests are the tenant's. With none, its
                        requests are those that have its name in the route's tenantHeader.
                      items:
                        maxLength: 253
                        pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 16
                      type: array
                    name:
                      description: Name identifies the tenant, to the webhook and
                        in the route's tenantHeader.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    users:
                      default: 1
                      description: 'Users is the tenant''s weight: how many times
                        perUser it costs.'
                      format: int64
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    version:
                      description: |-
                        Version is the one whose newest revision is to serve the tenant. It may be
                        left out if the set has only one.
                      maxLength: 61
                      type: string
                    window:
                      description: |-
                        Window is when the tenant may be moved. With none, that is at any time. A
                        rollback does not wait for it.
                      properties:
                        duration:
                          description: Duration is how long it stays open, such as
                            2h or 90m.
                          maxLength: 18
                          type: string
                          x-kubernetes-validations:
                          - message: give whole hours, minutes or seconds, such as
                              2h, 90m or 1h30m
                            rule: self.matches('^([0-9]{1,5}[hms]){1,3}$')
                        schedule:
                          description: Schedule is when it opens, in cron's five fields.
                            "0 2 * * 6" is 02:00 on Saturdays.
                          maxLength: 200
                          minLength: 1
                          type: string
                        timeZone:
                          description: TimeZone is that of the schedule, such as Europe/Brussels.
                            The default is UTC.
                          maxLength: 64
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              versions:
                description: |-
                  Versions are the variants of a declared set's application that run side by
                  side. Most sets have one.
                items:
                  description: |-
                    SetVersion is one variant of a set's application. Each template that it has had
                    is a revision of it.
                  properties:
                    base:
                      description: |-
                        Base is the CPU and memory that the newest revision needs to start and idle,
                        at least 10m and 4Mi. An older revision keeps the sizes that it had.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                      x-kubernetes-validations:
                      - message: give both cpu and memory
                        rule: has(self.memory)
                    name:
                      description: Name identifies the version, and begins the names
                        of its revisions.
                      maxLength: 61
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    perUser:
                      description: |-
                        PerUser is the CPU and memory that each user adds in one replica. A
                        revision's limits are base + perUser * users.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    template:
                      description: |-
                        Template is the version's Pod template. Any edit makes a new revision, and
                        moves the version's users to it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    users:
                      description: |-
                        Users is the desired number of users, besides those of tenants: the units of
                        load that a release moves. The current counts are in status.revisions.
                      format: int64
                      maximum: 1000000
                      minimum: 0
                      type: integer
                  required:
                  - base
                  - name
                  - perUser
                  - template
                  type: object
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              whenMemoryIsKept:
                description: |-
                  WhenMemoryIsKept says what to do about a revision that blocks a release by not
                  giving its memory back. Restart, the default, restarts it at its size, in one
                  replica at a time and out of traffic. Wait leaves it to you.
                enum:
                - Restart
                - Wait
                type: string
            type: object
            x-kubernetes-validations:
            - message: give either template, or both versions and budget
              rule: 'has(self.template) ? !has(self.versions) && !has(self.budget)
                : has(self.versions) && has(self.budget)'
            - message: selector, strategy and minReadySeconds go with template; remove
                them
              rule: has(self.template) || !has(self.selector) && !has(self.strategy)
                && !has(self.minReadySeconds)
            - message: sharedMemory, resize, reserveStep, cpuLending and whenMemoryIsKept
                go with versions and budget; remove them
              rule: '!has(self.template) || !has(self.sharedMemory) && !has(self.resize)
                && !has(self.reserveStep) && !has(self.cpuLending) && !has(self.whenMemoryIsKept)'
            - fieldPath: .handover.routeRefs
              message: routeRefs go with template, as a declared set's old revision
                shrinks, and could not take the requests of a route that is put back;
                give handover.route
              rule: has(self.template) || !has(self.handover) || !has(self.handover.routeRefs)
            - fieldPath: .versions
              message: give some version users or tenants, as they are what a release
                moves; to stop the application, set spec.replicas to 0
              rule: '!has(self.versions) || self.versions.exists(v, has(v.users) &&
                v.users > 0) || has(self.tenants) && size(self.tenants) > 0'
          status:
            default: {}
            description: Status has a default, as Flux takes a resource that has none
              for healthy.
            properties:
              accepted:
                description: Accepted is what the replicas are to run. Its versions
                  are the revisions.
                properties:
                  cpuLending:
                    description: CPULending is whether versions may borrow CPU from
                      each other.
                    enum:
                    - Never
                    - Idle
                    type: string
                  measured:
                    description: |-
                      Measured marks a replica whose revisions have no declared sizes. Each has its template's
                      limits, and what they use decides how much the replica reserves.
                    properties:
                      memoryFollowsUsers:
                        description: |-
                          MemoryFollowsUsers is set if the set has tenants. What a revision uses beyond its
                          start-up is then taken to come and go with those.
                        type: boolean
                    type: object
                  reserveStep:
                    format: int64
                    type: integer
                  resize:
                    description: Resize is how a version changes size.
                    enum:
                    - InPlace
                    - Restart
                    type: string
                  revision:
                    description: Revision rises whenever the other fields change.
                    format: int64
                    type: integer
                  sharedFiles:
                    items:
                      type: string
                    type: array
                  sharedMemory:
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  versions:
                    description: Versions are as the spec had them. Their users are
                      not the present counts.
                    items:
                      description: Version is one version of the application.
                      properties:
                        base:
                          description: |-
                            Base is the CPU and memory that the version needs to start and idle. To
                            run, it must have at least 10m and 4Mi. A measured revision has none.
                          properties:
                            cpu:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                          type: object
                        name:
                          description: Name identifies the version. Its Service is
                            named after the PolyPod and this.
                          maxLength: 61
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        perUser:
                          description: |-
                            PerUser is the CPU and memory that each user adds. The version's limits are
                            base + perUser * users.
                          properties:
                            cpu:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                          type: object
                        template:
                          description: |-
                            Template is the version's Pod template, which only the controller reads.
                            It is immutable while the version has users; to change it, add a version.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        users:
                          description: Users is the desired number of users. The current
                            one is in status.versions.
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                      required:
                      - name
                      - perUser
                      - template
                      type: object
                    type: array
                required:
                - revision
                - versions
                type: object
              availableReplicas:
                default: 0
                description: AvailableReplicas counts those that serve every revision
                  that has users.
                format: int32
                type: integer
              budget:
                description: Budget is the one that the replicas are to have.
                properties:
                  cpu:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
              conditions:
                description: Conditions are Ready, Available, Stalled, Replacing and
                  Releasable.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failed:
                description: Failed are the revisions that have failed a check, while
                  the spec asks for them or they have users.
                items:
                  description: |-
                    FailedRevision is one that has failed a check. It gets no more users until its
                    template changes, or "polypod retry" is run.
                  properties:
                    message:
                      description: Message says what the check found.
                      type: string
                    name:
                      type: string
                    retry:
                      description: Retry is the value that the annotation polypod.io/retry
                        had at the time.
                      type: string
                    rollbackTo:
                      description: RollbackTo is the earlier revision of its version
                        that takes its place, if there is one.
                      type: string
                  required:
                  - message
                  - name
                  type: object
                type: array
              failedSpread:
                description: FailedSpread is the last try at moving a replica off
                  a node that it shares, if that failed.
                properties:
                  at:
                    format: date-time
                    type: string
                  nodes:
                    description: Nodes is a hash of their names.
                    type: string
                required:
                - at
                - nodes
                type: object
              handover:
                description: Handover is the one in force. It is the spec's, once
                  that can take over.
                properties:
                  drainSeconds:
                    description: |-
                      DrainSeconds is how long the source keeps its size after the users have
                      moved, so that the change reaches every proxy and open requests can finish.
                      A replica that is taken out of the Services runs on as long. The default is 10.
                    format: int32
                    maximum: 86400
                    minimum: 0
                    type: integer
                  manual:
                    description: Manual makes each step wait for "polypod approve".
                    type: boolean
                  route:
                    description: |-
                      Route has the set make and keep a Gateway API route, which weighs the revisions
                      by their users, and one more for each tenant that has host names.
                    properties:
                      allowMoreRoutes:
                        description: |-
                          AllowMoreRoutes lets the set make further routes for the tenants that one route
                          cannot hold. A policy that names the route does not apply to those.
                        type: boolean
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are given to each of the set's routes.
                        maxProperties: 32
                        type: object
                      filters:
                        description: Filters are Gateway API's. Every rule of each
                          of the set's routes has them.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      hostnames:
                        description: Hostnames limits the route to requests for these
                          hosts.
                        items:
                          maxLength: 253
                          pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 16
                        type: array
                      kind:
                        description: Kind is HTTPRoute, the default, or GRPCRoute.
                        enum:
                        - HTTPRoute
                        - GRPCRoute
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels are given to each of the set's routes,
                          as for a policy that selects by label.
                        maxProperties: 32
                        type: object
                      name:
                        description: Name defaults to the set's.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      parentRefs:
                        description: ParentRefs are the Gateways to attach to. A step
                          waits until all have accepted the route.
                        items:
                          description: ParentRef is a parent of a route, with the
                            fields that it has in Gateway API.
                          properties:
                            group:
                              description: Group defaults to gateway.networking.k8s.io.
                              maxLength: 253
                              type: string
                            kind:
                              description: Kind defaults to Gateway.
                              maxLength: 63
                              type: string
                            name:
                              description: Name is the Gateway's.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              description: Namespace defaults to the set's. A Gateway
                                in another must allow the set's routes.
                              maxLength: 63
                              type: string
                            port:
                              description: Port picks the listeners on one port.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            sectionName:
                              description: SectionName picks one listener by its name.
                              maxLength: 253
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      paths:
                        description: Paths limits an HTTPRoute to requests whose paths
                          have one of these prefixes.
                        items:
                          maxLength: 1024
                          pattern: ^/
                          type: string
                        maxItems: 64
                        type: array
                      port:
                        description: |-
                          Port is the containerPort that gets the requests. Every template must list
                          it. The default is a template's first TCP port.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      tenantHeader:
                        description: |-
                          TenantHeader is the request header that has the name of a tenant with no
                          hostnames of its own.
                        maxLength: 256
                        pattern: ^[-A-Za-z0-9_.]+$
                        type: string
                    required:
                    - parentRefs
                    type: object
                    x-kubernetes-validations:
                    - message: only an HTTPRoute has paths
                      rule: '!has(self.paths) || !has(self.kind) || self.kind == ''HTTPRoute'''
                  routeRefs:
                    description: |-
                      RouteRefs are routes of your own, in the set's namespace. While a release lasts,
                      the set weighs their backends that name its Services, and changes nothing else.
                      Only a measured set can have them.
                    items:
                      description: RouteRef names a Gateway API route in the set's
                        namespace.
                      properties:
                        kind:
                          description: Kind is HTTPRoute, the default, or GRPCRoute.
                          enum:
                          - HTTPRoute
                          - GRPCRoute
                          type: string
                        name:
                          description: Name is the route's.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  services:
                    description: |-
                      Services are Services of your own that the set is to steer, even if they also
                      select another workload. It finds the others by itself. A declared set that
                      lists some makes no Service of its own name.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  tenantHeader:
                    description: TenantHeader is the request header by which those
                      routes tell the tenants apart.
                    maxLength: 256
                    pattern: ^[-A-Za-z0-9_.]+$
                    type: string
                  webhook:
                    description: Webhook is asked to move each step's users.
                    properties:
                      path:
                        description: Path is that of the request's URL.
                        pattern: ^/
                        type: string
                      port:
                        description: Port defaults to the Service's first.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      service:
                        description: Service is its name. It must have a selector.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - service
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either webhook or manual
                  rule: '!(has(self.webhook) && has(self.manual) && self.manual)'
                - message: give either route or routeRefs
                  rule: '!(has(self.route) && has(self.routeRefs))'
                - fieldPath: .tenantHeader
                  message: this goes with routeRefs; the set's own route has route.tenantHeader
                  rule: has(self.routeRefs) || !has(self.tenantHeader)
              lagging:
                description: Lagging are the replicas that have not done what another
                  has.
                items:
                  description: LaggingReplica is a replica that will be replaced unless
                    it catches up.
                  properties:
                    name:
                      type: string
                    since:
                      format: date-time
                      type: string
                  required:
                  - name
                  - since
                  type: object
                type: array
              observedGeneration:
                default: -1
                description: |-
                  ObservedGeneration is the generation that the conditions describe. It is -1
                  until the controller has seen the set.
                format: int64
                type: integer
              order:
                description: Order is the change of counts that is under way.
                properties:
                  check:
                    description: Check is absent if the step is not checked, as in
                      a rollback.
                    properties:
                      faults:
                        additionalProperties:
                          format: int32
                          type: integer
                        description: Faults has the destination's count of faults
                          on each replica, from before the check.
                        type: object
                        x-kubernetes-map-type: atomic
                      since:
                        description: |-
                          Since is when the watch began. It is absent while the destination is down on
                          some replica through no fault of its own, and the watch then starts over.
                        format: date-time
                        type: string
                      undoRefused:
                        description: UndoRefused is set if the handover has refused
                          to move the users back.
                        type: boolean
                    type: object
                  from:
                    description: From is the version that the users leave.
                    type: string
                  id:
                    description: |-
                      ID is the step's, for the webhook and for "polypod approve". It stays the
                      same if the PolyPod is rebuilt.
                    type: string
                  leave:
                    description: Leave is how many From will have after the last step.
                    format: int64
                    type: integer
                  phase:
                    description: Phase is how far an Order has come.
                    type: string
                  routedAt:
                    description: RoutedAt is when its last drain began, to the microsecond.
                    format: date-time
                    type: string
                  since:
                    description: Since is when the phase began. In a set, each restart
                      that makes room for it sets it again.
                    format: date-time
                    type: string
                  target:
                    description: Target is a hash of what the spec asked for when
                      the order was given.
                    type: string
                  tenants:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: |-
                      Tenants has the users of each tenant that a step moves, which are part of
                      Users. With no From, it has the new weight of each tenant that signs up,
                      changes or, at 0, leaves.
                    type: object
                    x-kubernetes-map-type: atomic
                  to:
                    description: To is the version that they move to.
                    type: string
                  undo:
                    description: |-
                      Undo is set once the step's users are to move back. It then goes through
                      HandingOver, Routing and Draining again, and ends with the counts as they were.
                    type: boolean
                  users:
                    description: Users is how many move, or with no From, the new
                      count.
                    format: int64
                    type: integer
                required:
                - id
                - phase
                - since
                - target
                - to
                - users
                type: object
              primary:
                description: |-
                  Primary is, with handover.routeRefs, the revision on which your Services stay for
                  as long as it has users.
                type: string
              refusal:
                description: |-
                  Refusal is why a step was refused. It holds until the spec changes in more than
                  its replicas.
                properties:
                  generation:
                    description: Generation is that of the spec which asked for the
                      step.
                    format: int64
                    type: integer
                  message:
                    type: string
                required:
                - generation
                - message
                type: object
              refusedSpec:
                description: RefusedSpec is a hash of the spec of the refusal, without
                  its replicas.
                type: string
              replicas:
                default: 0
                description: |-
                  Replicas counts the PolyPods, apart from any beyond spec.replicas that is
                  there to replace another.
                format: int32
                type: integer
              restartedAt:
                description: RestartedAt is the value of the annotation polypod.io/restartedAt
                  that they describe.
                type: string
              revisions:
                description: Revisions are those that the replicas run, and their
                  current counts.
                items:
                  description: RevisionStatus is what one revision is now.
                  properties:
                    hasRun:
                      description: HasRun is set once the revision has served on some
                        replica.
                      type: boolean
                    lastStep:
                      description: LastStep is how many users moved to it in the last
                        step that passed its check.
                      format: int64
                      type: integer
                    name:
                      description: |-
                        Name is the version's, followed by a hash. It is the value of the label
                        polypod.io/version on the revision's Pods.
                      type: string
                    number:
                      description: Number is higher for a revision that was started
                        later.
                      format: int64
                      type: integer
                    port:
                      description: Port is the one of that Service to which the route
                        sends requests.
                      format: int32
                      maximum: 65535
                      type: integer
                    service:
                      description: Service leads to the revision's Pods in all replicas.
                      type: string
                    tenants:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: Tenants has the users of each tenant that is on
                        the revision.
                      type: object
                    users:
                      description: |-
                        Users is the current count, with those of its tenants. An open step has not
                        changed it yet.
                      format: int64
                      type: integer
                  required:
                  - name
                  - service
                  - users
                  type: object
                type: array
              selector:
                description: 'Selector selects the Pods that take traffic: those that
                  serve a revision which has users.'
                type: string
              served:
                description: |-
                  Served are the revisions that a release has ended on, latest last. Going back to
                  one takes as few steps as fit, with no check and no window.
                items:
                  type: string
                type: array
              sharedServices:
                description: SharedServices are those that the set leaves alone, as
                  they also select another workload.
                items:
                  description: SharedService is a Service of the user's that selects
                    both the set and another workload.
                  properties:
                    name:
                      type: string
                    selector:
                      description: Selector is the one that it had then. The set decides
                        again if that changes.
                      type: string
                    with:
                      description: With names the other workload.
                      type: string
                  required:
                  - name
                  - selector
                  - with
                  type: object
                type: array
              sizes:
                description: Sizes are the largest that the replicas of a measured
                  set have reported.
                properties:
                  revisions:
                    description: Revisions leaves out any that has not been measured.
                    items:
                      description: MeasuredSize is the private memory that one revision
                        needs, with a margin above its peak.
                      properties:
                        baseBytes:
                          format: int64
                          type: integer
                        name:
                          type: string
                        perUserBytes:
                          format: int64
                          type: integer
                      required:
                      - name
                      type: object
                    type: array
                  sharedBytes:
                    description: SharedBytes is for the pages that they have in common.
                    format: int64
                    type: integer
                type: object
              spentPromotion:
                description: |-
                  SpentPromotion is the value of the annotation polypod.io/promote-full, once its
                  release has ended or another has taken its place.
                type: string
              takenOver:
                description: TakenOver are the Services of yours that lead to the
                  set alone.
                items:
                  description: TakenOverService is a Service of the user's whose selector
                    the set has narrowed.
                  properties:
                    name:
                      type: string
                    since:
                      description: Since is when its endpoints, and any route, were
                        first seen to have followed.
                      format: date-time
                      type: string
                  required:
                  - name
                  - since
                  type: object
                type: array
              users:
                description: Users sums up the current counts, for display.
                type: string
              waiting:
                description: Waiting are the tenants that are to move once their windows
                  open, soonest first.
                items:
                  description: WaitingTenants are the tenants on one revision whose
                    windows open at the same time.
                  properties:
                    names:
                      description: Names are the tenants'.
                      items:
                        type: string
                      type: array
                    opensAt:
                      description: OpensAt is when they may next be moved.
                      format: date-time
                      type: string
                    revision:
                      description: Revision is where they are.
                      type: string
                  required:
                  - names
                  - opensAt
                  - revision
                  type: object
                type: array
              waitingSince:
                description: |-
                  WaitingSince is when the set began to wait for something other than an
                  order. The progress deadline counts from then.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name is also the name of a Service: use up to 63 lower-case
            letters, digits and dashes, a letter first'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
