package conf

import (
	"regexp"
	"slices"
	"strings"
)

const (
	masked = "******"
	// secretWord ends, or is a whole part of, a name that holds a secret: HF_TOKEN and
	// fs.s3a.secret.key, but not --max-tokens or TOKENIZERS_PARALLELISM.
	secretWord = `(?:secret|password|passwd|passphrase|credentials?|token|(?:api|access|account|private)[._-]?key|[._-]pass)(?:[._-][\w.-]*)?`
	// A value shorter than this is too common to be hidden wherever it appears.
	minSecretLength = 6
)

var (
	secretName = regexp.MustCompile(`(?i)` + secretWord + `$`)
	// secretInText matches NAME=value, --name value and ://user:value@, with the value in group 2.
	secretInText = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(` + secretWord + `=|(?:^|\s)-[\w.-]*?` + secretWord + `\s+)('[^']*'|"[^"]*"|[^\s'"]+)`),
		regexp.MustCompile(`(://[^/\s:@]+:)([^/\s@]+)(@)`),
	}
)

// mask hides a value whose name suggests a secret, or such parts of any other value.
func mask(name, value string) string {
	if value != "" && secretName.MatchString(name) {
		return masked
	}
	if strings.HasSuffix(name, ".envs") {
		pairs := splitVariables(value, nextInList)
		for i, pair := range pairs {
			if variable, text, ok := strings.Cut(pair, "="); ok {
				pairs[i] = variable + "=" + mask(strings.TrimSuffix(variable, ".envs"), text)
			}
		}
		return strings.Join(pairs, ",")
	}
	for _, pattern := range secretInText {
		value = pattern.ReplaceAllString(value, "${1}"+masked+"${3}")
	}
	return value
}

// Redactor returns a function that hides the secrets of the job's variables and commands in any
// text, such as a task's stderr.
func (j Job) Redactor() func(string) string {
	var secrets []string
	texts := slices.Concat(j.ContainerEnv, j.ShellEnv)
	for _, pair := range texts {
		if name, value, _ := strings.Cut(pair, "="); secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	for _, role := range j.Roles {
		texts = append(texts, role.Command.Shell, strings.Join(role.Command.Words, " "))
	}
	for _, pattern := range secretInText {
		for _, match := range pattern.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
			secrets = append(secrets, strings.Trim(match[2], `'"`))
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			pairs = append(pairs, secret, masked)
		}
	}
	return strings.NewReplacer(pairs...).Replace
}
