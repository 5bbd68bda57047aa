package firn_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/memstore"
)

func Example() {
	ctx := context.Background()
	st := memstore.New() // In production, a store that all generators share.

	gen, err := firn.Open(ctx, st, firn.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer gen.Close()

	first, _ := gen.Next(ctx)
	second, err := gen.Next(ctx)
	fmt.Println(second > first, err)
	// Output: true <nil>
}

func ExampleGenerator_Fill() {
	ctx := context.Background()
	gen, err := firn.Open(ctx, memstore.New(), firn.Config{Lanes: 4})
	if err != nil {
		log.Fatal(err)
	}
	defer gen.Close()

	ids := make([]firn.ID, 100_000)
	err = gen.Fill(ctx, ids)
	fmt.Println(err, len(gen.Status().Lanes), gen.Status().Counts.Issued)
	// Output: <nil> 4 100000
}

func ExampleOpen_noFreeWorker() {
	ctx := context.Background()
	st := memstore.New()
	cfg := firn.Config{WorkerRange: firn.Workers(17, 17)}
	gen, err := firn.Open(ctx, st, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer gen.Close()

	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err = firn.Open(ctx, st, cfg)
	fmt.Println(errors.Is(err, firn.ErrNoWorker))
	// Output: true
}

func ExampleID_json() {
	order, _ := json.Marshal(map[string]firn.ID{"id": 1541815603606036480})
	fmt.Println(string(order))
	// Output: {"id":"1541815603606036480"}
}

func ExampleLayout_Decode() {
	discord, _ := firn.ParseLayout("discord")
	fields, _ := discord.Decode(175928847299117063)
	fmt.Println(fields.Time.Format(time.RFC3339Nano), fields.Worker, fields.Sequence)
	// Output: 2016-04-30T11:18:25.796Z 32 7
}

func ExampleLayout_Bounds() {
	day := time.Date(2026, time.January, 2, 0, 0, 0, 0, time.UTC)
	lowest, highest, _ := firn.Layout{}.Bounds(day, day.AddDate(0, 0, 1))
	fmt.Println("WHERE id BETWEEN", lowest, "AND", highest)
	// Output: WHERE id BETWEEN 362387865600000 AND 724775731199999
}

func ExampleSetLayout() {
	wide, _ := firn.ParseLayout("wide")
	ns, err := firn.SetLayout(context.Background(), memstore.New(), firn.LayoutChange{Layout: wide, Floor: 48_211_907})
	fmt.Println(ns.Layout.Workers(), ns.Floor, err)
	// Output: 4096 48211907 <nil>
}
