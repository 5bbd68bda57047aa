package kubestore_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/kubestore"
)

// In a pod, the store uses the pod's service account.
func ExampleOpen() {
	ctx := context.Background()
	st, err := kubestore.Open(ctx, "kubernetes://payments", kubestore.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer st.Close()

	// The namespace was created once, with `firn namespace create default`.
	gen, err := firn.Open(ctx, st, firn.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer gen.Close()
	fmt.Println(gen.Next(ctx))
}

// A program that already talks to Kubernetes passes its own configuration.
func ExampleNew() {
	config := &rest.Config{Host: "https://kubernetes.example:6443"}
	_, err := kubestore.New(config, "Payments!", kubestore.Options{})
	fmt.Println(err)

	st, err := kubestore.New(config, "payments", kubestore.Options{})
	fmt.Println(err, st.Close())
	// Output:
	// store is unusable: "Payments!" is not a Kubernetes namespace, which has 1 to 63 of a-z, 0-9 and inner '-'
	// <nil> <nil>
}
