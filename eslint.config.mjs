import { realpathSync } from "node:fs";
import { createRequire } from "node:module";

// The plugins are installed beside ESLint in the tool cache, not in this checkout.
const requireTool = createRequire(realpathSync(new URL("bin/tools/eslint", import.meta.url)));
const typescript = requireTool("typescript-eslint");

export default [{ ignores: ["bin/", "sdk/"] }, ...typescript.configs.strict, ...typescript.configs.stylistic];
