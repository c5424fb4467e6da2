<valgrindoutput>
<protocoltool>memcheck</protocoltool><pid>7</pid>
<args><argv><exe>./app</exe><arg>-v</arg></argv></args>
<status><state>RUNNING</state></status>
<error>
<kind>Leak_DefinitelyLost</kind>
<xwhat><text>8 bytes in 1 blocks are definitely lost in loss record 1 of 1</text></xwhat>
<stack><frame><ip>0x4</ip><obj>/app</obj><fn>load</fn><dir>/src</dir><file>a.c</file><line>3</line></frame></stack>
</error>
<fatal_signal><signo>11</signo></fatal_signal>
<suppcounts></suppcounts>
</valgrindoutput>
