package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

const repository = "../../.."

// contract is the OpenAPI file, made stricter: a reply may have no field that it does not describe.
var contract = sync.OnceValue(func() *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromFile(repository + "/proto/admin.openapi.yaml")
	if err == nil {
		err = document.Validate(context.Background())
	}
	if err != nil {
		panic(err)
	}
	for _, schema := range document.Components.Schemas {
		closeObjects(schema)
	}
	for _, path := range document.Paths.Map() {
		for _, operation := range path.Operations() {
			for _, content := range operation.Responses.Status(http.StatusOK).Value.Content {
				closeObjects(content.Schema)
			}
		}
	}
	return document
})

func closeObjects(schema *openapi3.SchemaRef) {
	if schema == nil {
		return
	}
	if schema.Value.Type.Is("object") {
		schema.Value.AdditionalProperties.Has = new(false)
	}
	closeObjects(schema.Value.Items)
	for _, property := range schema.Value.Properties {
		closeObjects(property)
	}
	for _, choice := range schema.Value.OneOf {
		closeObjects(choice)
	}
}

// conforms checks an exchange against the contract. The request counts only if it was served.
func conforms(request *http.Request, sent []byte, status int, header http.Header, received []byte) error {
	path := contract().Paths.Value(request.URL.Path)
	if path == nil || path.GetOperation(request.Method) == nil {
		return fmt.Errorf("%s %s is not described", request.Method, request.URL.Path)
	}
	operation := path.GetOperation(request.Method)
	request = request.Clone(context.Background())
	request.Body, request.GetBody = io.NopCloser(bytes.NewReader(sent)), nil
	isLeftOut := len(sent) == 0 && operation.RequestBody != nil && !operation.RequestBody.Value.Required
	input := &openapi3filter.RequestValidationInput{
		Request: request, Route: &routers.Route{Spec: contract(), Path: request.URL.Path, PathItem: path, Method: request.Method, Operation: operation},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, ExcludeRequestBody: isLeftOut},
	}
	var err error
	if status == http.StatusOK {
		err = openapi3filter.ValidateRequest(request.Context(), input)
	}
	lines := operation.Responses.Status(http.StatusOK).Value.Content["application/x-ndjson"]
	if lines == nil || status != http.StatusOK {
		return errors.Join(err, openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: status, Header: header, Body: io.NopCloser(bytes.NewReader(received)),
		}))
	}
	for line := range bytes.Lines(received) {
		var value any
		err = errors.Join(err, json.Unmarshal(line, &value))
		err = errors.Join(err, lines.Schema.Value.VisitJSON(value))
	}
	return err
}
