package main

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/conf"
)

//go:embed completion
var completionScripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", Usage: "print the script that completes tony's words in a shell", ArgsUsage: strings.Join(shells, "|"),
		Description: "An installed release has them in place already. For example:\n\n" +
			"eval \"$(tony completion bash)\"\n" +
			"eval \"$(tony completion zsh)\"\n" +
			"tony completion fish | source",
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !slices.Contains(shells, c.Args().First()) {
				return errors.New("name one shell: " + strings.Join(shells, ", "))
			}
			script, err := completionScripts.ReadFile("completion/tony." + c.Args().First())
			if err == nil {
				_, err = os.Stdout.Write(script)
			}
			return err
		},
	}
}

// completeCommand serves those scripts. It takes the words up to the cursor, and prints "files", or
// "words" and then a line of WORD, a tab and its meaning for each choice. It never calls a cluster.
func completeCommand() *cli.Command {
	return &cli.Command{
		Name: "complete", Hidden: true, SkipFlagParsing: true, HideHelp: true,
		Action: func(c *cli.Context) error {
			choices, files := complete(newApp().Commands, c.Args().Slice())
			if files {
				fmt.Println("files")
				return nil
			}
			lines := []string{"words"}
			for _, choice := range choices {
				lines = append(lines, choice.word+"\t"+strings.ReplaceAll(choice.meaning, "`", ""))
			}
			fmt.Println(strings.Join(lines, "\n"))
			return nil
		},
	}
}

type choice struct{ word, meaning string }

// complete returns what the last of the words may become, or that it is a file's name.
func complete(commands []*cli.Command, words []string) (choices []choice, files bool) {
	if len(words) == 0 {
		words = []string{""}
	}
	current := words[len(words)-1]
	command := &cli.Command{Subcommands: commands, Flags: []cli.Flag{cli.VersionFlag}}
	var pending cli.Flag
	operands := 0
	for _, word := range words[:len(words)-1] {
		switch {
		case pending != nil:
			pending = nil
		case word == "--":
			return nil, true
		case strings.HasPrefix(word, "-"):
			pending = flagWithValue(command, word)
		case operands == 0 && command.Command(word) != nil:
			command = command.Command(word)
		default:
			operands++
		}
	}
	name, value, attached := strings.Cut(current, "=")
	switch {
	case pending != nil:
		choices, files = valuesOf(pending, "", current)
	case attached && strings.HasPrefix(name, "-"):
		if flag := flagWithValue(command, name); flag != nil {
			choices, files = valuesOf(flag, name+"=", value)
		}
	case strings.HasPrefix(current, "-"):
		choices = flagChoices(command)
	default:
		choices, files = operandsOf(command, operands)
	}
	return slices.DeleteFunc(choices, func(c choice) bool { return !strings.HasPrefix(c.word, current) }), files
}

func flagWithValue(command *cli.Command, word string) cli.Flag {
	flag := findFlag(&cli.Context{Command: command}, strings.TrimLeft(word, "-"))
	if _, isSwitch := flag.(*cli.BoolFlag); isSwitch {
		return nil
	}
	return flag
}

func usageOf(flag cli.Flag) string { return flag.(cli.DocGenerationFlag).GetUsage() }

func flagChoices(command *cli.Command) (choices []choice) {
	for _, flag := range append(command.VisibleFlags(), cli.HelpFlag) {
		choices = append(choices, choice{dashed(flag.Names()[0]), usageOf(flag)})
	}
	return choices
}

func operandsOf(command *cli.Command, before int) (choices []choice, files bool) {
	switch {
	case strings.Contains(command.ArgsUsage, "LOCAL"):
		// What is fetched comes first, and is not on this machine.
		return nil, before > 0 || strings.HasPrefix(command.ArgsUsage, "LOCAL")
	case before > 0 && command.Name == "scale":
		return []choice{{"worker=", "the number of workers to aim for"}}, false
	case before > 0:
		return nil, false
	case command.Name == "completion":
		return plainChoices("", shells), false
	case command.ArgsUsage == "[-- COMMAND...]" || (command.ArgsUsage == "" && len(command.Subcommands) == 0):
		return flagChoices(command), false
	}
	for _, sub := range command.VisibleCommands() {
		choices = append(choices, choice{sub.Name, sub.Usage})
	}
	return choices, false
}

// valuesOf returns a flag's values, each after the prefix.
func valuesOf(flag cli.Flag, prefix, typed string) (choices []choice, files bool) {
	switch name := flag.Names()[0]; name {
	case "conf":
		if key, _, hasValue := strings.Cut(typed, "="); hasValue {
			return plainChoices(prefix+key+"=", valuesOfKey(key)), false
		}
		return keyChoices(prefix, typed), false
	case "framework":
		return plainChoices(prefix, conf.Frameworks()), false
	case "processes":
		return plainChoices(prefix, []string{"gpus"}), false
	case "state":
		listed := typed[:strings.LastIndex(typed, ",")+1]
		return plainChoices(prefix+listed, strings.Fields("queued running succeeded failed killed active ended")), false
	default:
		isPath := strings.Contains(usageOf(flag), "`PATH`") && name != "base-url"
		return nil, isPath || name == "resources" || name == "executes"
	}
}

// keyChoices spells a role's keys for the role that is being typed, and for workers.
func keyChoices(prefix, typed string) (choices []choice) {
	var keys []conf.Key
	for _, section := range conf.Sections() {
		if section.Unread == "" || section.Portal {
			keys = append(keys, section.Keys...)
		}
	}
	role := "worker"
	if parts := strings.Split(typed, "."); len(parts) > 2 {
		if !slices.ContainsFunc(keys, func(key conf.Key) bool { return strings.HasPrefix(key.Name, "tony."+parts[1]+".") }) {
			role = parts[1]
		}
	}
	for _, key := range keys {
		if name := strings.Replace(key.Name, "ROLE", role, 1); !strings.Contains(name, "GROUP") && !strings.Contains(name, "RESOURCE") {
			meaning, _, _ := strings.Cut(strings.Join(strings.Fields(key.Description), " "), ". ")
			choices = append(choices, choice{prefix + name + "=", meaning})
		}
	}
	return choices
}

func valuesOfKey(name string) []string {
	switch name {
	case "tony.application.framework":
		return conf.Frameworks()
	case "tony.application.distributed-mode":
		return []string{"gang", "fcfs"}
	case "tony.application.on-worker-failure":
		return []string{string(conf.Tolerate), string(conf.Report), string(conf.Fail)}
	case "tony.node.architecture":
		return []string{"amd64", "arm64"}
	case "tony.portal.authentication":
		return []string{conf.AuthenticationNone, conf.AuthenticationSPNEGO, conf.AuthenticationProxy}
	}
	switch path.Ext(name) {
	case ".placement":
		return []string{string(conf.Pack), string(conf.Spread)}
	case ".class":
		return []string{"guaranteed", "opportunistic"}
	}
	for _, section := range conf.Sections() {
		if slices.ContainsFunc(section.Keys, func(key conf.Key) bool { return key.Name == name && (key.Default == "true" || key.Default == "false") }) {
			return []string{"true", "false"}
		}
	}
	return nil
}

func plainChoices(prefix string, words []string) (choices []choice) {
	for _, word := range words {
		choices = append(choices, choice{word: prefix + word})
	}
	return choices
}
