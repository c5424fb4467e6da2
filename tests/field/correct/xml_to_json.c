// Expat parses documents, some of them broken, and json-c builds a tree from each.
// needs: expat.h json-c/json.h
// link: -lexpat -ljson-c
// run => passes clear entries=5
#include <expat.h>
#include <json-c/json.h>
#include <stdio.h>
#include <stdlib.h>

static void start(void *list, const char *name, const char **attributes) {
    json_object *element = json_object_new_object();
    json_object_object_add(element, "tag", json_object_new_string(name));
    for (; *attributes; attributes += 2)
        json_object_object_add(element, attributes[0], json_object_new_string(attributes[1]));
    json_object_array_add(list, element);
}

static json_object *convert(const char *text, size_t size) {
    json_object *list = json_object_new_array();
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, list);
    XML_SetStartElementHandler(parser, start);
    if (XML_Parse(parser, text, size, XML_TRUE) == XML_STATUS_ERROR) {
        json_object_put(list);
        list = NULL;
    }
    XML_ParserFree(parser);
    return list;
}

int main(void) {
    size_t elements = 0;
    for (int document = 0; document < 500; document++) {
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        if (!out) return 1;
        fputs("<feed>", out);
        for (int i = 0; i < 40; i++) fprintf(out, "<entry id='%d' title='Part %d'/>", document, i);
        if (document % 10) fputs("</feed>", out);
        fclose(out);
        json_object *list = convert(text, size);
        free(text);
        if (!list) continue;
        json_object *copy = json_tokener_parse(json_object_to_json_string(list));
        elements += json_object_array_length(copy);
        json_object_put(copy);
        json_object_put(list);
    }
    printf("%zu\n", elements);
}
