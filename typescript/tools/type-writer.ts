// Turns the part of JSON Schema that the server uses into TypeScript.

export interface Schema {
  $ref?: string;
  description?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  oneOf?: Schema[];
  anyOf?: Schema[];
  allOf?: Schema[];
  items?: Schema | boolean;
  properties?: Record<string, Schema | boolean>;
  required?: string[];
  additionalProperties?: Schema | boolean;
}

export class TypeWriter {
  readonly #components: Record<string, Schema>;
  readonly #needed = new Set<string>();

  constructor(components: Record<string, Schema>) {
    this.#components = components;
  }

  /** Declares these components, and each that any written type refers to. */
  declarations(names: string[]): string[] {
    for (const name of names) this.#needed.add(name);

    // A set's loop also visits what is added during it.
    const written: string[] = [];
    for (const name of this.#needed) {
      const schema = this.#components[name];
      if (!schema) throw new Error(`The OpenAPI document has no schema called ${name}.`);
      const type = this.type(schema);
      const declaration = schema.properties ? `interface ${name} ${type}` : `type ${name} = ${type};`;
      written.push(`${comment(schema)}export ${declaration}`);
    }
    return written;
  }

  type(schema: Schema | boolean = true): string {
    if (typeof schema === "boolean") return schema ? "unknown" : "never";
    if (schema.allOf) throw new Error(`This schema needs allOf: ${JSON.stringify(schema)}`);
    if (schema.$ref) {
      const name = schema.$ref.replace("#/components/schemas/", "");
      this.#needed.add(name);
      return name;
    }

    const values = "const" in schema ? [schema.const] : schema.enum;
    if (values) return values.map((value) => JSON.stringify(value)).join(" | ");

    const choices = schema.oneOf ?? schema.anyOf;
    if (choices) return choices.map((choice) => this.type(choice)).join(" | ");

    if (!schema.type) return "unknown";
    const kinds = [schema.type].flat();
    return kinds.map((kind) => this.#ofKind(kind, schema)).join(" | ");
  }

  #ofKind(kind: string, schema: Schema): string {
    if (kind === "integer") return "number";
    if (kind === "array") return `(${this.type(schema.items)})[]`;
    if (kind !== "object") return kind;
    if (!schema.properties) return `Record<string, ${this.type(schema.additionalProperties)}>`;

    const fields = Object.entries(schema.properties).map(([name, field]) => {
      const mark = schema.required?.includes(name) ? "" : "?";
      return `${comment(field)}${JSON.stringify(name)}${mark}: ${this.type(field)};`;
    });
    // Prettier keeps an object on one line if it fits, unless a line break follows its brace.
    const hasComments = fields.some((field) => field.includes("/**"));
    return `{${hasComments ? "\n" : ""}${fields.join("\n")}}`;
  }
}

export function comment(schema: Schema | boolean): string {
  if (typeof schema === "boolean" || !schema.description) return "";
  return `/** ${schema.description.replaceAll("\n", " ").replaceAll("*/", "*\\/")} */\n`;
}
