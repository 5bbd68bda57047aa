import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig({ ignores: ["dist", "build"] }, js.configs.recommended, {
  files: ["**/*.{ts,cts}"],
  extends: [ts.configs.strictTypeChecked],
  languageOptions: { parserOptions: { project: ["tsconfig.json", "test/tsconfig.json"] } },
  rules: { "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }] },
});
