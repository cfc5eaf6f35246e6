package conf

import (
	"slices"
	"strings"

	"tony/internal/lazyregexp"
)

const (
	masked = "******"
	// secretWord ends, or is a whole part of, a name that holds a secret: HF_TOKEN and
	// fs.s3a.secret.key, but not --max-tokens or TOKENIZERS_PARALLELISM.
	secretWord = `(?:secret|password|passwd|passphrase|credentials?|token|(?:api|access|account|private|encryption)[._-]?key|[._-]pass)(?:[._-][\w.-]*)?`
	// A value shorter than this is too common to be hidden wherever it appears.
	minSecretLength = 6
)

var (
	secretName   = lazyregexp.New(`(?i)` + secretWord + `$`)
	secretOption = lazyregexp.New(`(?i)^-[\w.-]*?` + secretWord + `$`)
	// secretInText matches NAME=value, --name value and ://user:value@, with the value in group 2.
	secretInText = []*lazyregexp.Regexp{
		lazyregexp.New(`(?i)(` + secretWord + `=|(?:^|\s)-[\w.-]*?` + secretWord + `\s+)('[^']*'|"[^"]*"|[^\s'"]+)`),
		lazyregexp.New(`(://[^/\s:@]+:)([^/\s@]+)(@)`),
	}
)

// mask hides a value whose name suggests a secret, or such parts of any other value.
func mask(name, value string) string {
	if value != "" && secretName.MatchString(name) {
		return masked
	}
	if strings.HasSuffix(name, ".envs") {
		pairs, _ := maskWords(splitVariables(value, nextInList))
		return strings.Join(pairs, ",")
	}
	for _, pattern := range secretInText {
		value = pattern.ReplaceAllString(value, "${1}"+masked+"${3}")
	}
	return value
}

// maskWords masks variables or a command's words, in each of which a secret runs to the word's
// end. It also returns the secrets that it found.
func maskWords(words []string) (result, secrets []string) {
	for i, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		switch {
		case i > 0 && secretOption.MatchString(words[i-1]) && !strings.HasPrefix(word, "--"):
			result, secrets = append(result, masked), append(secrets, word)
		case assigns && value != "" && secretName.MatchString(name) && !strings.Contains(name, " "):
			result, secrets = append(result, name+"="+masked), append(secrets, value)
		default:
			result, secrets = append(result, mask("", word)), append(secrets, secretsInText(word)...)
		}
	}
	return result, secrets
}

func secretsInText(text string) (secrets []string) {
	for _, pattern := range secretInText {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			secrets = append(secrets, strings.Trim(match[2], `'"`))
		}
	}
	return secrets
}

// Redactor returns a function that hides the secrets of the job's variables and commands in any
// text, such as a task's stderr. It also hides any others that it is given.
func (j Job) Redactor(others ...string) func(string) string {
	_, secrets := maskWords(slices.Concat(j.ContainerEnv, j.ShellEnv))
	secrets = append(secrets, others...)
	for _, role := range j.Roles {
		_, inWords := maskWords(role.Command.Words)
		secrets = slices.Concat(secrets, inWords, secretsInText(role.Command.Shell))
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
