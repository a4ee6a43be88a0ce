// By default Swagger UI sends the address of the schema to a public validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, deepLinking: true });
