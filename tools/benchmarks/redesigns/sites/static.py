"""Swagger UI or GraphiQL, whichever is installed here, on a small API. Usage: static.py PORT"""

import json
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def operation(tag, id, summary, *parameters):
    answers = {"200": {"description": "It worked", "schema": {"$ref": "#/definitions/Book"}}}
    about = {"tags": [tag], "operationId": id, "summary": summary, "parameters": parameters}
    return about | {"responses": answers, "produces": ["application/json", "text/plain"]}


def parameter(name, place, **more):
    return {"name": name, "in": place, "type": "string", "description": f"The {name}", **more}


SPEC = {
    "swagger": "2.0",
    "info": {"title": "Library", "version": "1", "description": "Lends books to readers."}
    | {"contact": {"email": "desk@example.com"}, "license": {"name": "MIT", "url": "/licence"}},
    "basePath": "/api",
    "securityDefinitions": {"key": {"type": "apiKey", "name": "key", "in": "header"}},
    "paths": {
        "/books": {
            "get": operation(
                *("books", "list", "List the books"),
                *(parameter("author", "query"), parameter("order", "query", enum=["new", "old"])),
            )
        },
        "/loans": {"post": operation("loans", "lend", "Lend a book", parameter("isbn", "query"))},
    },
    "definitions": {"Book": {"type": "object", "properties": {"title": {"type": "string"}}}},
}
TEXT = {"kind": "SCALAR", "name": "String"}
FIELD = {"name": "greeting", "description": "Says hello.", "args": [], "type": TEXT}
QUERY = {"kind": "OBJECT", "name": "Query", "interfaces": [], "fields": [FIELD]}
SCHEMA = {"queryType": {"name": "Query"}, "types": [QUERY, TEXT], "directives": []}

FETCH = (
    "(body) => fetch('/graphql', {method: 'POST', body: JSON.stringify(body)}).then(r => r.json())"
)
PAGES = {
    "graphiql": (
        ["graphiql/graphiql.css"],
        [
            "react/umd/react.production.min",
            "react-dom/umd/react-dom.production.min",
            "graphiql/graphiql.min",
        ],
        "<body style='margin:0'><div id=app style='height:100vh'></div><script>ReactDOM.render("
        f"React.createElement(GraphiQL, {{fetcher: {FETCH}, defaultQuery: '{{greeting}}'}}), app)"
        "</script>",
    ),
    "swagger-ui-dist": (
        ["swagger-ui-dist/swagger-ui.css"],
        ["swagger-ui-dist/swagger-ui-bundle", "swagger-ui-dist/swagger-ui-standalone-preset"],
        "<div id=app></div><script>SwaggerUIBundle({url: '/spec', dom_id: '#app', "
        "validatorUrl: null, layout: 'StandaloneLayout', docExpansion: 'none', "
        "presets: [SwaggerUIBundle.presets.apis, SwaggerUIStandalonePreset]})</script>",
    ),
}


def page():
    if (own := Path("swagger-ui/dist/index.html")).exists():
        text = own.read_text().replace("http://petstore.swagger.io/v2/swagger.json", "/spec")
        text = text.replace("url: url,", "url: url, validatorUrl: null,")
        for attribute in ("src='", "href='", 'src="'):
            text = text.replace(attribute, f"{attribute}/swagger-ui/dist/")
        return text
    [(styles, scripts, body)] = (parts for name, parts in PAGES.items() if Path(name).exists())
    head = [f"<link rel=stylesheet href=/{style}>" for style in styles]
    head += (f"<script src=/{script}.js></script>" for script in scripts)
    return f"<!doctype html><meta charset=utf-8>{''.join(head)}{body}"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/":
            self.answer(page(), "text/html")
        elif self.path.startswith(("/spec", "/api")):
            self.answer(json.dumps(SPEC if "spec" in self.path else {"title": "Middlemarch"}))
        else:
            super().do_GET()

    def do_POST(self):
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = {"__schema": SCHEMA} if b"__schema" in asked else {"greeting": "Good morning"}
        self.answer(json.dumps({"data": data}))

    def answer(self, text, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
