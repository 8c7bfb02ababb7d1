import { createRequire } from "node:module";

// .ci/interop installs these, outside the sources.
const require = createRequire(new URL("target/tools/npm/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  { files: ["**/console.js"], languageOptions: { globals: require("globals").browser } },
  { ignores: ["**/console.js"], languageOptions: { globals: require("globals").nodeBuiltin } },
];
