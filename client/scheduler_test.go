package client

import (
	"encoding/json"
	"testing"

	"tony/yarnrpc"
)

func TestAQueueWhoseMaximumNamesNoGPUsIsTheCauseOfAWaitForThem(t *testing.T) {
	var q queuePage
	const page = `{"queuePath": "root.plain", "capacities": {"queueCapacitiesByPartition": [{"partitionName": "", "effectiveMaxResource": {"memory": 32768, "vCores": 64}}]}}`
	if err := json.Unmarshal([]byte(page), &q); err != nil {
		t.Fatal(err)
	}
	total := yarnrpc.Resources{MemoryMB: 131072, VCores: 256, GPUs: 8}
	if causes := q.atMaximum(Need{MemoryMB: 2048, GPUs: 1}, total); len(causes) != 1 || causes[0].Text != "the queue root.plain may use no GPUs" {
		t.Errorf("with GPUs, the causes are %v", causes)
	}
	if causes := q.atMaximum(Need{MemoryMB: 2048}, total); causes != nil {
		t.Errorf("without GPUs, the causes are %v", causes)
	}
}
