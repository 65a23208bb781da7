package main

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/simnode"
)

const largeSet = `
apiVersion: polypod.io/v1alpha1
kind: PolyPodSet
metadata: {namespace: large, name: shop}
spec:
  replicas: %d
  budget: {cpu: 1, memory: 1Gi}
  versions:
  - name: stable
    users: 1
    base: {cpu: 10m, memory: 16Mi}
    perUser: {cpu: 10m, memory: 1Mi}
    template: {spec: {containers: [{name: app, image: shop, env: [{name: BULK, value: %s}]}]}}`

// large gives a set that is just within its limits its replicas, and then a second revision.
func large(t lab.T) {
	const replicas, templateKiB = 25, 315
	ctx, c := context.Background(), simnode.Start(t, 4)
	role := startClusterRole(t, c)
	c.Namespace(t, "large")
	set := apiserver.Decode(t, fmt.Sprintf(largeSet, replicas, strings.Repeat("x", templateKiB<<10)))[0]
	awaitMembers := func(want int) {
		lab.Eventually(t, "the replicas have their members", func() error {
			pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
			lab.Check(t, c.Client.List(ctx, pods, client.HasLabels{v1alpha1.LabelVersion}))
			if len(pods.Items) < want {
				return fmt.Errorf("there are %d", len(pods.Items))
			}
			return nil
		})
	}
	lab.Check(t, c.Client.Create(ctx, set))
	awaitMembers(replicas)
	edit := `[{"op": "replace", "path": "/spec/versions/0/template/spec/containers/0/image", "value": "new"}]`
	lab.Check(t, c.Client.Patch(ctx, set, client.RawPatch(types.JSONPatchType, []byte(edit))))
	awaitMembers(2 * replicas)
	run.Heading("creation, and a second revision", "the cluster role's peak resident memory")
	run.Row(fmt.Sprintf("%d replicas of %d KiB", replicas, templateKiB), fmt.Sprintf("%.0f MiB", residentKB(t, role)/1024))
}
