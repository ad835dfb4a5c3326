package hadoopconf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxIncludeDepth = 16

// element is any of configuration, property, include and fallback.
type element struct {
	XMLName xml.Name
	// A property's parts are children or attributes.
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

// readFile adds a file's properties. The files that include it come in parents.
func (c *Conf) readFile(path string, parents []string) error {
	if slices.Contains(parents, path) || len(parents) > maxIncludeDepth {
		return fmt.Errorf("%s includes itself", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	root, err := parse(text)
	if err == nil {
		err = c.add(root, append(parents, path))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func parse(text []byte) (root element, err error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return root, err
	}
	hadMark := !bytes.Equal(decoded, text)
	decoder := xml.NewDecoder(bytes.NewReader(decoded))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if hadMark {
			return input, nil
		}
		encoding, err := ianaindex.IANA.Encoding(label)
		if err != nil || encoding == nil {
			return nil, errors.New("unknown encoding")
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return root, errors.New("it holds no <configuration>")
	} else if err != nil {
		return root, err
	}
	if name := root.XMLName.Local; name != "configuration" && name != "property" {
		return root, fmt.Errorf("it starts with <%s>, not <configuration>", name)
	}
	// A property pasted after the end would be lost without a word.
	var extra element
	if err := decoder.Decode(&extra); !errors.Is(err, io.EOF) {
		return root, cmp.Or(err, fmt.Errorf("<%s> comes after </%s>", extra.XMLName.Local, root.XMLName.Local))
	}
	return root, nil
}

func (c *Conf) add(e element, files []string) error {
	switch e.XMLName.Local {
	case "property":
		name, value := strings.TrimSpace(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr)
		if !c.final[name] {
			// As in Hadoop, an empty value leaves an earlier one in force.
			if value != "" {
				c.values[name] = value
			}
			c.final[name] = strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true"
		}
	case "include":
		return c.include(e, files)
	case "configuration", "fallback":
		for _, child := range e.Children {
			if err := c.add(child, files); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Conf) include(e element, files []string) error {
	path := strings.TrimPrefix(e.Href, "file:")
	if path == "" || strings.Contains(path, "://") {
		return fmt.Errorf("cannot include %q: only a local file can be", e.Href)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(files[len(files)-1]), path)
	}
	fallback := slices.IndexFunc(e.Children, func(child element) bool { return child.XMLName.Local == "fallback" })
	if _, err := os.Stat(path); fallback >= 0 && errors.Is(err, fs.ErrNotExist) {
		return c.add(e.Children[fallback], files)
	}
	return c.readFile(filepath.Clean(path), files)
}
