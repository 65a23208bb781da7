package controller_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/controller"
	"github.com/polypod/polypod/test/apiserver"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/simnode"
)

const webhookName = "polypod-evictions"

// startWebhook starts a replica of the cluster role, and returns the address of its webhook.
func startWebhook(t *testing.T, c *simnode.Cluster) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Check(t, err)
	lab.Check(t, free.Close())
	simnode.Run(t, func(ctx context.Context) error {
		return controller.RunCluster(ctx, controller.ClusterConfig{
			Config: controller.Config{Kube: c.AsClusterRole()}, LeaseNamespace: apiserver.System, AnchorImage: "polypod",
			WebhookPort: free.Addr().(*net.TCPAddr).Port, WebhookName: webhookName,
		})
	})
	return free.Addr().String()
}

// The API server must trust the replica that stands by too, whatever becomes of the certificate.
func testWebhookCertificate(t *testing.T, c *simnode.Cluster) {
	addresses := []string{startWebhook(t, c), startWebhook(t, c)}
	configuration, secret := &admissionv1.ValidatingWebhookConfiguration{}, &corev1.Secret{}
	secret.Namespace, secret.Name = apiserver.System, webhookName
	awaitTrusted := func(outdated []byte) (bundle []byte) {
		t.Helper()
		lab.Eventually(t, "both replicas are trusted", func() error {
			lab.Check(t, c.Client.Get(t.Context(), client.ObjectKey{Name: webhookName}, configuration))
			bundle = configuration.Webhooks[0].ClientConfig.CABundle
			roots, err := cert.NewPoolFromBytes(bundle)
			if err != nil || bytes.Equal(bundle, outdated) {
				return errors.New("there is no new CA")
			}
			for _, address := range addresses {
				conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: fmt.Sprintf("%s.%s.svc", webhookName, apiserver.System)})
				if err != nil {
					return err
				}
				lab.Check(t, conn.Close())
			}
			return nil
		})
		return bundle
	}
	first := awaitTrusted(nil)

	lab.Check(t, c.Client.Patch(t.Context(), configuration, client.RawPatch(types.JSONPatchType, []byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`))))
	if !bytes.Equal(first, awaitTrusted(nil)) {
		t.Errorf("a sound certificate was replaced")
	}
	lab.Check(t, c.Client.Patch(t.Context(), secret, client.RawPatch(types.MergePatchType, []byte(`{"data": null}`))))
	awaitTrusted(first)
}
