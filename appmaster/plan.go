package appmaster

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"tony/internal/api"
	"tony/internal/hadoopauth"
)

// ReadPlan reads the file that the client staged or, if the container has none, the plan in its credentials.
func ReadPlan(path string) (api.Plan, error) {
	var plan api.Plan
	data, err := os.ReadFile(path)
	if tokenFile := os.Getenv(hadoopauth.TokenFileVariable); errors.Is(err, fs.ErrNotExist) && tokenFile != "" {
		credentials, unreadable := hadoopauth.ReadCredentials(tokenFile)
		if data = credentials.Secrets[api.PlanAlias]; data != nil || unreadable != nil {
			err = unreadable
		}
	}
	if err != nil {
		return plan, err
	}
	err = json.Unmarshal(data, &plan)
	return plan, err
}
