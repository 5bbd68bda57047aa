package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firnid/firn"
	"github.com/firnid/firn/metrics"
	"github.com/firnid/firn/store/memstore"
)

func ExampleNewCollector() {
	gen, err := firn.Open(context.Background(), memstore.New(), firn.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer gen.Close()

	registry := prometheus.NewRegistry() // or prometheus.DefaultRegisterer
	registry.MustRegister(metrics.NewCollector(gen.Status))

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "firn_ready" {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output: firn_ready 1
}
